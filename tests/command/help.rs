//! `--help`, and the completions in a real shell.

use std::process::Command;

use crate::{folder, throng};

#[test]
fn the_help_of_a_command_ends_with_its_examples() {
    let help = throng(folder(&[]).path(), "sim replay --help").stdout;
    assert!(help.ends_with("\n  throng sim replay --input positions.csv --speed 60\n"), "{help}");
}

#[test]
fn bash_completes_commands_options_and_values() {
    let script = throng(folder(&[]).path(), "completions bash").stdout;
    let folder = folder(&[("throng.bash", &script)]);
    let complete = r#"source throng.bash; COMP_WORDS=(throng "$@"); COMP_CWORD=$#
        _throng throng "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [("rollb", "rollback"), ("sim attractor --squ", "--square"), ("up --log-format j", "json")]
    {
        let mut bash = Command::new("bash");
        let done =
            bash.current_dir(folder.path()).args(["-c", complete, "bash"]).args(typed.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&done.stdout).trim(), offered, "{done:?}");
    }
}
