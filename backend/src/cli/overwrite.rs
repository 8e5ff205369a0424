//! Keeps a command from writing over a file that it reads.

use std::path::Path;

use same_file::Handle;
use walkdir::WalkDir;

use super::CliError;

/// Refuses an `output` that is one of the `inputs` under any name, is a file in one that is a folder, or is where `-`
/// is redirected from.
pub fn refuse<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<(), CliError> {
    // Opening a pipe would disturb it, and only a regular file has anything to lose.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let Some(written) = open(output) else { return Ok(()) };
    let holds_it = |input: &&Path| {
        if input.as_os_str() == "-" {
            Handle::stdin().is_ok_and(|read| read == written)
        } else {
            let mut entries = WalkDir::new(input).follow_links(true).into_iter().flatten();
            entries.any(|entry| open(entry.path()).is_some_and(|read| read == written))
        }
    };
    let Some(input) = inputs.into_iter().find(holds_it) else { return Ok(()) };
    let output = output.display();
    let input = input.display();
    Err(CliError::Usage(format!("writing {output} would overwrite the input `{input}`: name another file")))
}
