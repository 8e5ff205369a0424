//! Evaluates rules, bodies and expressions on terms. The three call each other, and so share this file.

use std::collections::BTreeMap;
use std::mem;

use regorus::Value;
use regorus::unstable::{BinOp, Expr, ExprRef, Literal, LiteralStmt, Query, Span};

use super::branch::{Branch, any_taken};
use super::functions;
use super::operators::{self, contains, contains_entry, count, equals, is_truthy, lookup, lookup_in_each};
use super::results::{combine, conflict};
use super::term::{Alternative, Member, Term, Type, is_defined, not_followed, only_if};
use super::variables::{Variables, comprehension, evaluated_before_negation, operands};
use crate::admission::lang::rego::definition::{Definition, RuleKind};
use crate::admission::lang::rego::module::SyntaxTree;
use crate::admission::lang::rego::packages::Packages;
use crate::admission::lang::rego::syntax::{arithmetic_symbol, dotted_name, is_input, pattern_variables};
use crate::admission::lang::rego::{builtins, meter};
use crate::admission::partial::Formula;

/// How many rules may be in evaluation at once. A deeper one is unknown.
const MAX_DEPTH: usize = 32;

/// A statement needs a variable that is not bound yet, or is of a form that is not followed.
struct NotReady;

type Branches<'a> = Result<Vec<Branch<'a>>, NotReady>;
type Values<'a, T = Term> = Result<Vec<(Branch<'a>, T)>, NotReady>;

pub struct Evaluator<'a> {
    packages: &'a Packages,
    data: &'a Value,
    input: Vec<Alternative>,
    /// The values of the rules that were evaluated for this input.
    cache: BTreeMap<Vec<String>, Vec<Alternative>>,
    depth: usize,
    /// If they are wanted: the conditions under which evaluation may end in an error.
    pub conflicts: Option<Vec<Formula>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(packages: &'a Packages, data: &'a Value, input: Vec<Alternative>) -> Self {
        Self { packages, data, input, cache: BTreeMap::new(), depth: 0, conflicts: None }
    }

    /// `path` starts with `input` or `data`.
    pub fn document(&mut self, path: &[String]) -> Vec<Alternative> {
        let Some((root, keys)) = path.split_first() else { return Vec::new() };
        let (start, keys) = match self.packages.split_at_rule(path) {
            Some((rule, keys)) => (self.cached_rule(rule), keys),
            None if root == "input" => (self.input.clone(), keys),
            None if self.packages.has_package_under(path) => return vec![Alternative::unknown(not_followed())],
            None => (vec![Term::from_value(self.data).always()], keys),
        };
        keys.iter().fold(start, |outer, key| lookup_in_each(&outer, &key.as_str().into()))
    }

    fn cached_rule(&mut self, path: &[String]) -> Vec<Alternative> {
        if let Some(value) = self.cache.get(path) {
            return value.clone();
        }
        let value = self.rule(path, &[]);
        self.cache.insert(path.to_vec(), value.clone());
        value
    }

    fn rule(&mut self, path: &[String], arguments: &[Term]) -> Vec<Alternative> {
        self.depth += 1;
        let value = if self.depth <= MAX_DEPTH { self.combine_definitions(path, arguments) } else { None };
        self.depth -= 1;
        value.unwrap_or_else(|| vec![Alternative::unknown(not_followed())])
    }

    fn combine_definitions(&mut self, path: &[String], arguments: &[Term]) -> Option<Vec<Alternative>> {
        let mut kind = None;
        let mut results = Vec::new();
        let mut defaults = Vec::new();
        for (tree, rule) in self.packages.definitions(path) {
            meter::charge(meter::STEPS_PER_CALL).ok()?;
            let definition = Definition::new(rule)?;
            if *kind.get_or_insert(definition.kind) != definition.kind {
                return None;
            }
            if definition.is_default {
                defaults.extend(self.definition(tree, &definition, &[])?.into_iter().map(Member::into_value));
            } else {
                results.extend(self.definition(tree, &definition, arguments)?);
            }
        }
        if kind != Some(RuleKind::PartialSet) {
            self.note_conflicts(&results);
        }
        let mut value = combine(kind?, results);
        if !defaults.is_empty() {
            value.extend(only_if(defaults, &!is_defined(&value)));
        }
        Some(value)
    }

    fn note_conflicts(&mut self, results: &[Member]) {
        if let Some(conflicts) = &mut self.conflicts {
            conflicts.push(conflict(results));
        }
    }

    /// The keys and values that one definition gives. Whichever of the two its head lacks is `true`.
    fn definition(
        &mut self,
        tree: &'a SyntaxTree,
        definition: &Definition<'a>,
        arguments: &[Term],
    ) -> Option<Vec<Member>> {
        if definition.parameters.len() != arguments.len() {
            return None;
        }
        let mut start = Branch::new(self.packages, tree);
        for name in definition.parameters.iter().flat_map(|parameter| pattern_variables(parameter)) {
            start.set(name, None);
        }
        let mut starts = vec![start];
        for (parameter, argument) in definition.parameters.iter().zip(arguments) {
            starts = try_flat_map(starts, |branch| self.unify(parameter, argument, branch)).ok()?;
        }
        let mut results: Vec<Member> = Vec::new();
        for clause in &definition.clauses {
            let no_earlier_result = !Formula::any(results.iter().map(|result| result.when.clone()));
            for start in starts.iter().filter_map(|start| start.assuming(no_earlier_result.clone())) {
                let solutions = match clause.body {
                    Some(body) => self.query(body, start),
                    None => vec![start],
                };
                for solution in solutions {
                    let heads = self.head(definition.key, clause.value, solution);
                    results.extend(heads.into_iter().map(|(_, member)| member));
                }
            }
        }
        Some(results)
    }

    /// Evaluates the head of a rule or a comprehension, for one solution of its body.
    fn head(
        &mut self,
        key: Option<&'a Expr>,
        value: Option<&'a Expr>,
        branch: Branch<'a>,
    ) -> Vec<(Branch<'a>, Member)> {
        let parts: Vec<&Expr> = key.into_iter().chain(value).collect();
        let evaluated = self.values(&parts, branch.clone()).unwrap_or_else(|NotReady| {
            vec![(branch.with_unknown_rest(), vec![Term::Unknown(not_followed()); parts.len()])]
        });
        let to_member = |(branch, terms): (Branch<'a>, Vec<Term>)| {
            let or_true = |term: Option<&Term>| term.cloned().unwrap_or_else(|| Formula::TRUE.into());
            let when = branch.when.clone();
            (branch, Member { when, key: or_true(key.and(terms.first())), value: or_true(value.and(terms.last())) })
        };
        evaluated.into_iter().map(to_member).collect()
    }

    /// Rego orders statements by the variables that they need, so each turn takes the first one that is ready.
    fn query(&mut self, query: &'a Query, branch: Branch<'a>) -> Vec<Branch<'a>> {
        let branch = match branch.enter(query) {
            Ok(branch) => branch,
            Err(unknown) => return vec![unknown],
        };
        let mut solutions = Vec::new();
        let mut pending = vec![(branch, Vec::from_iter(&query.stmts))];
        while let Some((mut branch, mut statements)) = pending.pop() {
            if statements.is_empty() {
                solutions.push(branch);
                continue;
            }
            let ready = statements.iter().enumerate().find_map(|(position, statement)| {
                Some((position, self.statement(statement, branch.unconditional()).ok()?))
            });
            let Some((position, continuations)) = ready else {
                solutions.push(branch.with_unknown_rest());
                continue;
            };
            statements.remove(position);
            branch.is_ordered &= position == 0 || continuations.len() <= 1;
            if meter::charge(statements.len().saturating_mul(continuations.len())).is_err() {
                break;
            }
            pending.extend(branch.followed_by(continuations).into_iter().rev().map(|next| (next, statements.clone())));
        }
        solutions
    }

    fn statement(&mut self, statement: &'a LiteralStmt, branch: Branch<'a>) -> Branches<'a> {
        let variables = Variables::of_statement(statement);
        let is_negation = matches!(statement.literal, Literal::NotExpr { .. });
        if branch.awaits(&variables) || (is_negation && variables.used.iter().any(|name| branch.is_unbound(name))) {
            return Err(NotReady);
        }
        match &statement.with_mods[..] {
            [] => self.literal(&statement.literal, branch),
            [modifier] if is_input(&modifier.refr) => {
                try_flat_map(self.value(&modifier.r#as, branch)?, |(branch, input)| {
                    let outer_input = mem::replace(&mut self.input, vec![input.always()]);
                    let outer_cache = mem::take(&mut self.cache);
                    let solutions = self.literal(&statement.literal, branch);
                    self.input = outer_input;
                    self.cache = outer_cache;
                    solutions
                })
            }
            _ => Err(NotReady),
        }
    }

    fn literal(&mut self, literal: &'a Literal, branch: Branch<'a>) -> Branches<'a> {
        match literal {
            Literal::SomeVars { .. } => Ok(vec![branch]),
            Literal::SomeIn { key, value, collection, .. } => {
                let collections = self.value(collection, branch)?;
                let members = try_flat_map(collections, |(branch, of)| self.iterate(&of, key.as_deref(), &branch))?;
                try_flat_map(members, |(branch, member)| self.unify(value, &member, branch))
            }
            Literal::Every { key, value, domain, query, .. } => {
                let domains = self.value(domain, branch)?.into_iter();
                let holds = |(branch, domain): (Branch<'a>, Term)| {
                    branch.assuming(self.every(key.as_ref(), value, &domain, query, &branch))
                };
                Ok(domains.filter_map(holds).collect())
            }
            Literal::NotExpr { expr, .. } => self.negation(expr, branch),
            Literal::Expr { expr, .. } => self.condition(expr, branch),
        }
    }

    fn condition(&mut self, expr: &'a Expr, branch: Branch<'a>) -> Branches<'a> {
        Ok(self
            .value(expr, branch)?
            .into_iter()
            .filter_map(|(branch, term)| branch.assuming(is_truthy(&term)))
            .collect())
    }

    fn negation(&mut self, expr: &'a Expr, branch: Branch<'a>) -> Branches<'a> {
        let operands = evaluated_before_negation(expr);
        try_flat_map(self.values(&operands, branch)?, |(branch, terms)| {
            let mut inner = branch.unconditional();
            inner.evaluated = operands.iter().copied().zip(terms).collect();
            let holds = any_taken(&self.condition(expr, inner)?);
            Ok(Vec::from_iter(branch.assuming(!holds)))
        })
    }

    fn every(
        &mut self,
        key: Option<&'a Span>,
        value: &'a Span,
        domain: &Term,
        body: &'a Query,
        outer: &Branch<'a>,
    ) -> Formula {
        // OPA's releases differ on whether `every` holds for a scalar.
        let mut parts = vec![domain.is_collection().or(Formula::unknown(domain.cause()))];
        for member in domain.members() {
            let mut inner = outer.unconditional();
            if let Some(key) = key {
                inner.set(key.text(), Some(member.key));
            }
            inner.set(value.text(), Some(member.value));
            parts.push((!member.when).or(any_taken(&self.query(body, inner))));
        }
        Formula::all(parts)
    }

    /// The value of each member whose key matches the pattern.
    fn iterate(&mut self, collection: &Term, key: Option<&'a Expr>, branch: &Branch<'a>) -> Values<'a> {
        try_flat_map(collection.members(), |member| {
            let Some(mut branch) = branch.assuming(member.when) else { return Ok(Vec::new()) };
            branch.is_ordered &= collection.is_exact();
            let matched = match key {
                Some(key) => self.unify(key, &member.key, branch)?,
                None => vec![branch],
            };
            Ok(matched.into_iter().map(|branch| (branch, member.value.clone())).collect())
        })
    }

    /// Binds the pattern's unbound variables, and compares the rest of it.
    fn unify(&mut self, pattern: &'a Expr, term: &Term, mut branch: Branch<'a>) -> Branches<'a> {
        if !branch.is_pattern(pattern) {
            let values = self.value(pattern, branch)?.into_iter();
            return Ok(values.filter_map(|(branch, own)| branch.assuming(equals(&own, term))).collect());
        }
        let (kind, parts): (Type, Vec<(Term, &Expr)>) = match pattern {
            Expr::Var { span, .. } => {
                branch.set(span.text(), Some(term.clone()));
                return Ok(vec![branch]);
            }
            Expr::Array { items, .. } => {
                (Type::Array, items.iter().enumerate().map(|(index, item)| (index.into(), &**item)).collect())
            }
            Expr::Object { fields, .. } => {
                let part = |(_, key, value): &'a (Span, ExprRef, ExprRef)| Some((scalar(key)?, &**value));
                (Type::Object, fields.iter().map(part).collect::<Option<_>>().ok_or(NotReady)?)
            }
            _ => return Err(NotReady),
        };
        let same_shape = term.is(kind).and(equals(&count(term), &parts.len().into()));
        let mut branches = Vec::from_iter(branch.assuming(same_shape));
        for (key, part) in parts {
            let found = branches.iter().flat_map(|branch| branch.fork(lookup(term, &key))).collect();
            branches = try_flat_map(found, |(branch, member)| self.unify(part, &member, branch))?;
        }
        Ok(branches)
    }

    /// Evaluates the expressions from left to right.
    fn values(&mut self, exprs: &[&'a Expr], branch: Branch<'a>) -> Values<'a, Vec<Term>> {
        let mut rows = vec![(branch, Vec::new())];
        for expr in exprs {
            rows = try_flat_map(rows, |(branch, mut earlier): (Branch<'a>, Vec<Term>)| {
                let mut values = self.value(expr, branch)?;
                let last = values.pop();
                meter::charge(values.len().saturating_mul(earlier.len())).map_err(|_| NotReady)?;
                let mut rows: Vec<_> =
                    values.into_iter().map(|(branch, term)| (branch, [&earlier[..], &[term]].concat())).collect();
                // The last row takes the earlier terms over, so that a long literal is not copied for each item.
                if let Some((branch, term)) = last {
                    earlier.push(term);
                    rows.push((branch, earlier));
                }
                Ok(rows)
            })?;
        }
        Ok(rows)
    }

    fn value(&mut self, expr: &'a Expr, branch: Branch<'a>) -> Values<'a> {
        meter::charge(1).map_err(|_| NotReady)?;
        let evaluated = branch.evaluated.iter().find(|(operand, _)| std::ptr::eq(*operand, expr));
        if let Some(term) = evaluated.map(|(_, term)| term.clone()).or_else(|| scalar(expr)) {
            return Ok(vec![(branch, term)]);
        }
        if let Some(path) = branch.global_path(expr) {
            return Ok(branch.fork(self.document(&path)));
        }
        if let Some((body, heads)) = comprehension(expr) {
            let collection = self.comprehension(expr, body, &heads, &branch);
            return Ok(vec![(branch, collection)]);
        }
        match expr {
            Expr::Var { span, .. } => {
                let term = branch.get(span.text()).ok_or(NotReady)?.clone();
                Ok(vec![(branch, term)])
            }
            Expr::RefBrack { refr, index, .. } => try_flat_map(self.value(refr, branch)?, |(branch, collection)| {
                if branch.is_pattern(index) {
                    return self.iterate(&collection, Some(index), &branch);
                }
                let keys = self.value(index, branch)?.into_iter();
                Ok(keys.flat_map(|(branch, key)| branch.fork(lookup(&collection, &key))).collect())
            }),
            Expr::AssignExpr { lhs, rhs, .. } => {
                let (pattern, given) = if branch.is_pattern(lhs) { (lhs, rhs) } else { (rhs, lhs) };
                let given = self.value(given, branch)?;
                self.unify_each(pattern, given)
            }
            Expr::Call { fcn, params, .. } => self.call(fcn, params, branch),
            _ => {
                let rows = self.values(&operands(expr), branch)?.into_iter();
                Ok(rows.flat_map(|(branch, terms)| branch.fork(operation(expr, terms))).collect())
            }
        }
    }

    /// A unification is an expression whose value is `true`.
    fn unify_each(&mut self, pattern: &'a Expr, values: Vec<(Branch<'a>, Term)>) -> Values<'a> {
        let unified = try_flat_map(values, |(branch, term)| self.unify(pattern, &term, branch))?;
        Ok(unified.into_iter().map(|branch| (branch, Formula::TRUE.into())).collect())
    }

    fn comprehension(&mut self, expr: &Expr, body: &'a Query, heads: &[&'a Expr], outer: &Branch<'a>) -> Term {
        let key = if heads.len() == 2 { heads.first().copied() } else { None };
        let mut members = Vec::new();
        let mut is_ordered = true;
        for solution in self.query(body, outer.unconditional()) {
            for (branch, member) in self.head(key, heads.last().copied(), solution) {
                is_ordered &= branch.is_ordered;
                members.push(member);
            }
        }
        match expr {
            Expr::ArrayCompr { .. } => Term::array(members.into_iter().map(Member::into_value).collect(), is_ordered),
            Expr::SetCompr { .. } => Term::set(members.into_iter().map(Member::into_value).collect()),
            _ => {
                self.note_conflicts(&members);
                Term::object(members)
            }
        }
    }

    /// A function may be given a pattern for its result, after its own arguments.
    fn call(&mut self, function: &'a Expr, params: &'a [ExprRef], branch: Branch<'a>) -> Values<'a> {
        let name = &dotted_name(function).ok_or(NotReady)?;
        if name == "print" {
            return Ok(vec![(branch, Formula::TRUE.into())]);
        }
        let path = branch.global_path(function).filter(|path| self.packages.is_rule(path));
        let arity = match &path {
            Some(path) => self.packages.arity(path),
            None if name == "walk" => Some(1),
            None => builtins::arity(name).map(usize::from),
        };
        let (arguments, rest) = params.split_at_checked(arity.ok_or(NotReady)?).ok_or(NotReady)?;
        let arguments: Vec<&Expr> = arguments.iter().map(|argument| &**argument).collect();
        let mut results = Vec::new();
        for (branch, terms) in self.values(&arguments, branch)? {
            results.extend(branch.fork(match &path {
                Some(path) => self.rule(path, &terms),
                None => functions::call(name, &terms),
            }));
        }
        match rest {
            [] => Ok(results),
            [pattern] => self.unify_each(pattern, results),
            _ => Err(NotReady),
        }
    }
}

fn try_flat_map<T, U>(
    items: Vec<T>,
    mut expand: impl FnMut(T) -> Result<Vec<U>, NotReady>,
) -> Result<Vec<U>, NotReady> {
    let mut all = Vec::new();
    for item in items {
        all.extend(expand(item)?);
    }
    Ok(all)
}

fn scalar(expr: &Expr) -> Option<Term> {
    match expr {
        Expr::String { value, .. }
        | Expr::RawString { value, .. }
        | Expr::Number { value, .. }
        | Expr::Bool { value, .. }
        | Expr::Null { value, .. } => Some(Term::from_value(value)),
        _ => None,
    }
}

/// The value of an expression that depends only on the values of its [`operands`].
fn operation(expr: &Expr, terms: Vec<Term>) -> Vec<Alternative> {
    let result = match (expr, &terms[..]) {
        (Expr::Array { .. }, _) => Term::array(terms.into_iter().map(Term::always).collect(), true),
        (Expr::Set { .. }, _) => Term::set(terms.into_iter().map(Term::always).collect()),
        (Expr::Object { .. }, _) => {
            let entry =
                |[key, value]: &[Term; 2]| Member { when: Formula::TRUE, key: key.clone(), value: value.clone() };
            Term::object(terms.as_chunks().0.iter().map(entry).collect())
        }
        (Expr::BoolExpr { op, .. }, [left, right]) => operators::compare(op, left, right).into(),
        (Expr::Membership { .. }, [value, collection]) => contains(collection, value).into(),
        (Expr::Membership { .. }, [key, value, collection]) => contains_entry(collection, key, value).into(),
        (Expr::RefDot { field, .. }, [object]) => return lookup(object, &field.0.text().into()),
        (Expr::UnaryExpr { .. }, [number]) => return operators::apply("-", &0.into(), number),
        (Expr::ArithExpr { op, .. }, [left, right]) => return operators::apply(arithmetic_symbol(op), left, right),
        (Expr::BinExpr { op: BinOp::Union, .. }, [left, right]) => return operators::apply("|", left, right),
        (Expr::BinExpr { .. }, [left, right]) => return operators::apply("&", left, right),
        _ => return vec![Alternative::unknown(not_followed())],
    };
    vec![result.always()]
}
