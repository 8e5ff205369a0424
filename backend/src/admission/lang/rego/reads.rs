//! What a document reads of a request. `None` stands for Rego that is not followed, and so may read anything.

use regorus::unstable::{AssignOp, BUILTINS, BinOp, BoolOp, Expr, ExprRef, Literal, Query, Rule, RuleHead};
use rustc_hash::FxHashMap;

use super::module::{SyntaxTree, is_root};
use super::syntax::pattern_variables;
use crate::admission::cache::reads::{Flow, Reads, Wrap};
use crate::admission::lang::cel::is_match;

const DEPTH: usize = 32;

pub struct Reader<'a> {
    pub reads: &'a mut Reads,
    pub trees: &'a [SyntaxTree],
    pub input: Flow,
    /// What lies under `data` beside the rules.
    pub data: Flow,
    pub depth: usize,
}

/// One body of a rule, or a closure in it.
#[derive(Clone)]
struct Body<'a> {
    tree: &'a SyntaxTree,
    trees: &'a [SyntaxTree],
    /// One that is only declared has no value yet.
    locals: FxHashMap<&'a str, Option<Flow>>,
    /// The variables that it binds without declaring them, and those that its closures so far bind in that way. Rego
    /// reorders statements, so one of the latter would be its own if it were to bind it later.
    inferred: Vec<&'a str>,
    enclosed: Vec<&'a str>,
}

impl Body<'_> {
    /// The path of a root, an import, or a rule of the package.
    fn global(&self, name: &str) -> Option<Vec<String>> {
        let (package, mut trees) = (&self.tree.package, self.trees.iter());
        if trees.any(|tree| tree.package == *package && tree.rules(name).next().is_some()) {
            return Some([&["data".to_owned()], &package[..], &[name.to_owned()]].concat());
        }
        self.tree.imports.get(name).cloned().or_else(|| is_root(name).then(|| vec![name.to_owned()]))
    }

    fn is_unbound(&self, name: &str) -> bool {
        name == "_" || self.locals.get(name).map_or_else(|| self.global(name).is_none(), Option::is_none)
    }

    fn binds(&self, pattern: &Expr) -> bool {
        pattern_variables(pattern).into_iter().any(|name| self.is_unbound(name))
    }

    /// From `input` or `data` on, for a reference that has nothing to work out.
    fn path(&self, expr: &Expr) -> Option<Vec<String>> {
        let (outer, field) = match expr {
            Expr::Var { span, .. } if !self.locals.contains_key(span.text()) => return self.global(span.text()),
            Expr::RefDot { refr, field, .. } => (refr, field.0.text()),
            Expr::RefBrack { refr, index, .. } => (refr, text(index)?),
            _ => return None,
        };
        Some([self.path(outer)?, vec![field.to_owned()]].concat())
    }
}

fn text(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::String { value, .. } | Expr::RawString { value, .. } => value.as_string().ok().map(|text| &**text),
        _ => None,
    }
}

impl<'a> Reader<'a> {
    /// `path` starts with `input` or `data`.
    pub fn document(&mut self, path: &[String]) -> Option<Flow> {
        let (root, rest) = path.split_first()?;
        let named = (1..=rest.len()).find(|&length| self.rules(&rest[..length]).next().is_some());
        let (start, rest) = match named {
            _ if root == "input" => (self.input.clone(), rest),
            Some(length) => (self.rule(&rest[..length], &[])?, &rest[length..]),
            None if self.trees.iter().any(|tree| tree.package.starts_with(rest)) => return None,
            None => (self.data.clone(), rest),
        };
        Some(rest.iter().fold(start, |outer, key| self.reads.index(&outer, &Flow::constant(key.as_str()))))
    }

    fn rules<'p>(&self, path: &'p [String]) -> impl Iterator<Item = (&'a SyntaxTree, &'a Rule)> + use<'a, 'p> {
        let (trees, parts) = (self.trees, path.split_last());
        parts.into_iter().flat_map(move |(name, package)| {
            let own = trees.iter().filter(move |tree| tree.package == package);
            own.flat_map(move |tree| tree.rules(name).map(move |rule| (tree, rule)))
        })
    }

    fn rule(&mut self, path: &[String], arguments: &[Flow]) -> Option<Flow> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < DEPTH)?;
        let flow = self.rules(path).map(|(tree, rule)| self.definition(tree, rule, arguments)).collect();
        self.depth -= 1;
        flow
    }

    fn definition(&mut self, tree: &'a SyntaxTree, rule: &'a Rule, arguments: &[Flow]) -> Option<Flow> {
        let mut start =
            Body { tree, trees: self.trees, locals: FxHashMap::default(), inferred: Vec::new(), enclosed: Vec::new() };
        let (head, bodies) = match rule {
            Rule::Default { value, .. } => return self.value(value, &mut start),
            Rule::Spec { head, bodies, .. } => (head, bodies),
        };
        let (name, key, assign) = match head {
            RuleHead::Set { refr, key, .. } => (&**refr, Some(&**key.as_ref()?), None),
            RuleHead::Compr { refr, assign, .. } => match &**refr {
                Expr::RefBrack { refr, index, .. } => (&**refr, Some(&**index), assign.as_ref()),
                name => (name, None, assign.as_ref()),
            },
            RuleHead::Func { refr, args, assign, .. } => {
                args.iter().zip(arguments).try_for_each(|(own, given)| self.unify(own, given, true, &mut start))?;
                (&**refr, None, assign.as_ref())
            }
        };
        matches!(name, Expr::Var { .. }).then_some(())?;
        let each = bodies.iter().map(Some).chain(bodies.is_empty().then_some(None)).map(|own| {
            let mut body = start.clone();
            own.iter().try_for_each(|own| self.query(&own.query, &mut body))?;
            let assign = own.filter(|own| own.is_else).map_or(assign, |own| own.assign.as_ref());
            let value = assign.map_or(Some(Flow::constant(true)), |assign| self.value(&assign.value, &mut body))?;
            Some(match (key, head) {
                (Some(key), RuleHead::Set { .. }) => self.value(key, &mut body)?.wrapped(Wrap::List),
                (Some(key), _) => self.value(key, &mut body)?.or(value).wrapped(Wrap::Map),
                (None, _) => value,
            })
        });
        each.collect()
    }

    fn query(&mut self, query: &'a Query, body: &mut Body<'a>) -> Option<()> {
        for statement in &query.stmts {
            statement.with_mods.is_empty().then_some(())?;
            match &statement.literal {
                Literal::SomeVars { vars, .. } => body.locals.extend(vars.iter().map(|name| (name.text(), None))),
                Literal::SomeIn { key, value, collection, .. } => {
                    let collection = self.value(collection, body)?;
                    let (keys, members) = (self.reads.keys(&collection), self.reads.each(&collection));
                    key.iter().try_for_each(|key| self.unify(key, &keys, true, body))?;
                    self.unify(value, &members, true, body)?;
                }
                Literal::Every { key, value, domain, query, .. } => self.closure(body, |reader, inner| {
                    let domain = reader.value(domain, inner)?;
                    inner.locals.extend(key.iter().map(|key| (key.text(), Some(reader.reads.keys(&domain)))));
                    inner.locals.insert(value.text(), Some(reader.reads.each(&domain)));
                    reader.query(query, inner)
                })?,
                Literal::NotExpr { expr, .. } => _ = self.closure(body, |reader, inner| reader.value(expr, inner))?,
                Literal::Expr { expr, .. } => _ = self.value(expr, body)?,
            }
        }
        Some(())
    }

    fn closure<T>(&mut self, body: &mut Body<'a>, follow: impl FnOnce(&mut Self, &mut Body<'a>) -> T) -> T {
        let mut inner = Body { inferred: Vec::new(), enclosed: Vec::new(), ..body.clone() };
        let found = follow(self, &mut inner);
        body.enclosed.extend(inner.inferred.into_iter().chain(inner.enclosed));
        found
    }

    /// Binds the pattern's variables, and compares the rest of it. With `declares`, all its variables are new.
    fn unify(&mut self, pattern: &'a Expr, flow: &Flow, declares: bool, body: &mut Body<'a>) -> Option<()> {
        match pattern {
            Expr::Var { span, .. } if span.text() == "_" => {}
            Expr::Var { span, .. } if declares || body.is_unbound(span.text()) => {
                (!body.enclosed.contains(&span.text())).then_some(())?;
                body.inferred.extend((!declares).then_some(span.text()));
                // A parameter that is named twice asks for two equal arguments.
                let earlier = body.locals.insert(span.text(), Some(flow.clone())).flatten();
                earlier.iter().for_each(|earlier| _ = self.reads.equal(earlier, flow));
            }
            Expr::Array { items, .. } => {
                let members = self.reads.items(flow);
                items.iter().try_for_each(|item| self.unify(item, &members, declares, body))?;
            }
            Expr::Object { fields, .. } => {
                self.reads.each(flow);
                for (_, key, field) in fields {
                    let key = self.value(key, body)?;
                    let member = self.reads.index(flow, &key);
                    self.unify(field, &member, declares, body)?;
                }
            }
            _ => {
                let own = self.value(pattern, body)?;
                self.reads.equal(&own, flow);
            }
        }
        Some(())
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a ExprRef>, body: &mut Body<'a>) -> Option<Flow> {
        exprs.into_iter().map(|expr| self.value(expr, body)).collect()
    }

    fn value(&mut self, expr: &'a Expr, body: &mut Body<'a>) -> Option<Flow> {
        self.reads.spend(1 + body.locals.len() / 8)?;
        if let Some(path) = body.path(expr) {
            return self.document(&path);
        }
        let mut made = |reader: &mut Self, query, terms: &[&'a ExprRef]| {
            reader.closure(body, |reader, inner| {
                reader.query(query, inner)?;
                reader.all(terms.iter().copied(), inner)
            })
        };
        Some(match expr {
            Expr::String { .. } | Expr::RawString { .. } => Flow::constant(text(expr)?),
            // Numbers and truth values are read wherever they are reached, so one stands for all.
            Expr::Number { .. } | Expr::Bool { .. } | Expr::Null { .. } => Flow::constant(0),
            Expr::ArrayCompr { term, query, .. } | Expr::SetCompr { term, query, .. } => {
                made(self, query, &[term])?.wrapped(Wrap::List)
            }
            Expr::ObjectCompr { key, value, query, .. } => made(self, query, &[key, value])?.wrapped(Wrap::Map),
            Expr::Var { span, .. } => body.locals.get(span.text())?.clone()?,
            Expr::Array { items, .. } | Expr::Set { items, .. } => self.all(items, body)?.wrapped(Wrap::List),
            Expr::Object { fields, .. } => {
                self.all(fields.iter().flat_map(|(_, key, value)| [key, value]), body)?.wrapped(Wrap::Map)
            }
            Expr::RefDot { refr, field, .. } => {
                let of = self.value(refr, body)?;
                self.reads.index(&of, &Flow::constant(field.0.text()))
            }
            Expr::RefBrack { refr, index, .. } => {
                let of = self.value(refr, body)?;
                if body.binds(index) {
                    let keys = self.reads.keys(&of);
                    self.unify(index, &keys, false, body)?;
                    return Some(self.reads.each(&of));
                }
                let key = self.value(index, body)?;
                self.reads.index(&of, &key)
            }
            Expr::AssignExpr { op, lhs, rhs, .. } => {
                let declares = *op == AssignOp::ColEq;
                let (pattern, given) = if declares || body.binds(lhs) { (lhs, rhs) } else { (rhs, lhs) };
                let given = self.value(given, body)?;
                self.unify(pattern, &given, declares, body)?;
                Flow::computed()
            }
            Expr::BoolExpr { op: BoolOp::Eq | BoolOp::Ne, lhs, rhs, .. } => {
                let (left, right) = (self.value(lhs, body)?, self.value(rhs, body)?);
                self.reads.equal(&left, &right)
            }
            Expr::Membership { key: None, value, collection, .. } => {
                let (value, collection) = (self.value(value, body)?, self.value(collection, body)?);
                let members = self.reads.each(&collection);
                self.reads.equal(&value, &members)
            }
            Expr::BinExpr { op: BinOp::Union, lhs, rhs, .. } => self.all([lhs, rhs], body)?,
            Expr::BinExpr { lhs, rhs, .. } | Expr::BoolExpr { lhs, rhs, .. } | Expr::ArithExpr { lhs, rhs, .. } => {
                let operands = self.all([lhs, rhs], body)?;
                self.reads.whole(&operands)
            }
            Expr::UnaryExpr { expr, .. } => self.value(expr, body)?,
            Expr::Call { fcn, params, .. } => self.call(fcn, params, body)?,
            Expr::Membership { .. } => return None,
        })
    }

    /// A function may be given a pattern for its result, after its own arguments.
    fn call(&mut self, function: &'a Expr, params: &'a [ExprRef], body: &mut Body<'a>) -> Option<Flow> {
        let (own, name) = (body.path(function), function.span().text());
        let own = own.as_ref().and_then(|path| path.get(1..));
        let arity = match own {
            Some(path) => self.rules(path).find_map(|(_, rule)| match rule {
                Rule::Spec { head: RuleHead::Func { args, .. }, .. } => Some(args.len()),
                _ => None,
            })?,
            None => BUILTINS.get(name).filter(|_| name != "print").map_or(usize::MAX, |(_, arity)| (*arity).into()),
        };
        let (arguments, results) = params.split_at(arity.min(params.len()));
        let arguments: Vec<Flow> = arguments.iter().map(|own| self.value(own, body)).collect::<Option<_>>()?;
        let result = match own {
            Some(path) => self.rule(path, &arguments)?,
            None => builtin(self.reads, name, &arguments),
        };
        results.iter().try_for_each(|pattern| self.unify(pattern, &result, false, body))?;
        Some(result)
    }
}

fn builtin(reads: &mut Reads, name: &str, arguments: &[Flow]) -> Flow {
    let prefix: fn(&str, &str) -> bool = |text, part| text.starts_with(part);
    let suffix: fn(&str, &str) -> bool = |text, part| text.ends_with(part);
    match (name, arguments) {
        ("print", _) | ("type_name", [_]) => Flow::computed(),
        _ if arguments.iter().any(Flow::is_empty) => Flow::default(),
        _ if name.starts_with("is_") => Flow::computed(),
        ("startswith", [text, part]) => reads.relate(text, part, prefix),
        ("endswith", [text, part]) => reads.relate(text, part, suffix),
        ("contains", [text, part]) => reads.relate(text, part, |text, part| text.contains(part)),
        ("regex.match" | "re_match", [pattern, text]) => reads.relate(text, pattern, is_match),
        ("strings.any_prefix_match" | "strings.any_suffix_match", [texts, parts]) => {
            let (texts, parts) = (reads.spread(texts), reads.spread(parts));
            reads.relate(&texts, &parts, if name.contains("prefix") { prefix } else { suffix })
        }
        // A list of keys is a path, and a set counts equal members once.
        ("object.get", [of, key, default]) if key.is_text() => reads.index(of, key).or(default.clone()),
        ("count" | "object.keys", [of]) if !of.is_made() => reads.size(of),
        ("array.concat", [first, second]) => reads.items(first).or(reads.items(second)).wrapped(Wrap::List),
        ("sprintf", [format, values]) => format.clone().or(reads.items(values)).wrapped(Wrap::Text),
        _ => reads.whole(&arguments.iter().cloned().collect()),
    }
}
