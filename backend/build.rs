use std::error::Error;
use std::path::Path;
use std::{env, fs};

const RULES: &str = "backend/src/operators/rules";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed={RULES}");
    fs::write(Path::new(&env::var("OUT_DIR")?).join("operator_rules.json"), rules_as_json()?)?;
    Ok(())
}

/// Every command loads the built-in operator rules, and JSON parses many times faster than YAML.
fn rules_as_json() -> Result<String, Box<dyn Error>> {
    let mut paths = fs::read_dir(RULES)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let mut rules: Vec<serde_json::Value> = Vec::new();
    for path in paths {
        let rule = serde_saphyr::from_slice(&fs::read(&path)?);
        rules.push(rule.map_err(|cause| format!("{}: {cause}", path.display()))?);
    }
    Ok(serde_json::to_string(&rules)?)
}
