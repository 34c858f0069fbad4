//! Each file in `messages` misuses the API. Its comments are text that the compiler must then print.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn misuse_gets_a_message_that_names_the_mistake() {
    let (package, project) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("CARGO_TARGET_TMPDIR")));
    let manifest = format!(
        "package = {{ name = 'misuse', edition = '2024' }}\nlib.path = 'lib.rs'\n[workspace]\n[dependencies]\n\
         holdoff = {{ path = {:?}, features = ['tokio', 'tower'] }}\ntower = {{ version = '0.5', features = ['timeout', 'util'] }}",
        package.join("../..")
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(package.join("Cargo.lock"), project.join("Cargo.lock")).unwrap();

    let mut checked = 0;
    for file in fs::read_dir(package.join("messages")).unwrap() {
        let source = fs::read_to_string(file.unwrap().path()).unwrap();
        let (expected, code): (Vec<_>, Vec<_>) =
            source.lines().partition(|line| line.starts_with("// "));
        fs::write(project.join("lib.rs"), code.join("\n")).unwrap();
        let check = ["check", "--quiet", "--color", "never", "--target-dir", "target"];
        let output = Command::new(env!("CARGO")).args(check).current_dir(project).output().unwrap();
        let printed = String::from_utf8(output.stderr).unwrap();
        for line in expected {
            assert!(printed.contains(&line[3..]), "no {line:?} in:\n{printed}");
            checked += 1;
        }
    }
    assert!(checked > 0);
}
