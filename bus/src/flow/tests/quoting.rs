//! A value reaches a real shell's command unchanged, wherever it stands, and is never run.

use crate::flow::{Reference, bind};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

/// Each prints `<`, the value and `>`, and then what follows it here.
const PLACES: &[(&str, &str)] = &[
    ("printf '<%s>' @", ""),
    ("printf %s \\<@\\>", ""),
    ("printf %s \"<@>\"", ""),
    ("printf %s '<@>'", ""),
    ("printf %s 'it'\\''s' >/dev/null; printf %s \"<\"@'>'", ""),
    ("printf %s \"$(printf '<%s>' @)\"", ""),
    ("printf %s \"$(printf %s \"$(printf %s '<@>')\")\"", ""),
    ("x=`printf '<%s>' @`; printf %s \"$x\"", ""),
    ("printf %s \"`printf %s '<@>'`\"", ""),
    ("printf '<%s>' ${UNSET:-@}", ""),
    ("printf %s \"<${UNSET:-@}>\"", ""),
    ("printf %s \"<${UNSET:-\"@\"}>${UNSET:-''}\"", "''"),
    ("x=@; printf %s \"<${x%@}@>\"", ""),
    ("printf %s \"$(case a in a) printf '<%s>' @;; esac)\"", ""),
    ("printf %s \"$(echo case >/dev/null)<@>\"", ""),
    ("# it's a comment, with \"@\nprintf '<%s>' @", ""),
    ("x=`echo hi # note`; printf '<%s>' \"@\"", ""),
    ("x=`: # a \\` b\n`; printf '<%s>' @", ""),
    (": <<END \"$(:\n)\"; printf '<%s>' @\nit's\nEND", ""),
    (": <<END `:\n`; printf '<%s>' @\nit's\nEND", ""),
    (": a#'b' $((1 << 2)) $#; printf '<%s>' @", ""),
    ("cat <<END\n<@> 'it' \"$((1 + 1))\"\nEND", " 'it' \"2\"\n"),
    ("x=@; cat <<END\n<$(printf %s \"${x#@}\")${UNSET:-@}>\nEND", "\n"),
    ("cat <<-END\n\t<@>\n\tEND", "\n"),
    ("cat <<'END'\n<@> $HOME `x` \\\nDROVER_END_0\nEND", " $HOME `x` \\\nDROVER_END_0\n"),
    (": <<\"A B\"; cat <<\\C\nit's @\nA B\n<@>\nC", "\n"),
    (": <<'END'\nit's\nEND\nprintf '<%s>' @", ""),
];

const PARTS: &[&[u8]] = &[
    b"$(touch x)",
    b"`touch x`",
    b"\"; touch x; \"",
    b"'; touch x; '",
    b"\ntouch x\n",
    b"\nEND\n",
    b"a[$(touch x)]",
    b"'",
    b"\"",
    b"\\",
    b" ",
    b"  ",
    b"\t",
    b"\n",
    b"*",
    b"?",
    b"~",
    b"#",
    b"}",
    b")",
    b"&",
    b"|",
    b">x",
    b"$HOME",
    b"${v}",
    b"$step.stdout",
    b"-n",
    b"%s",
    b"\xff",
    b"\xd8\xb3",
    b"word",
];

fn run(shell: &str, command: &str, value: &[u8]) -> Vec<u8> {
    let is_ours = |reference| matches!(reference, Reference::Arg("v") | Reference::Step { id: "step", .. });
    let bound = bind(command, |reference| Ok(is_ours(*reference).then(|| value.to_vec()))).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let mut shell = Command::new(shell);
    shell.args(["-c", &bound.script]).current_dir(&directory).env("LC_ALL", "C").env("KEPT", "kept");
    let output =
        shell.envs(bound.variables.iter().map(|(name, value)| (name, OsStr::from_bytes(value)))).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{}", bound.script);
    assert_eq!(directory.path().read_dir().unwrap().count(), 0, "a value was run by {}", bound.script);
    output.stdout
}

#[test]
fn any_value_in_any_place_is_data() {
    let value = prop::collection::vec(prop::sample::select(PARTS), 0..6).prop_map(|parts| parts.concat());
    let cases = (value, Just(PLACES.to_vec()).prop_shuffle(), prop::sample::select(&["${v}", "$step.json.a.0"][..]));
    let config = Config { cases: 30, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&cases, |(value, places, reference)| {
        let command: String = places.iter().map(|(place, _)| place.replace('@', reference) + "\n").collect();
        let expected = places.iter().map(|(_, after)| [b"<", &value[..], b">", after.as_bytes()].concat());
        let expected = expected.collect::<Vec<_>>().concat().escape_ascii().to_string();
        for shell in ["/bin/sh", "bash"] {
            prop_assert_eq!(&run(shell, &command, &value).escape_ascii().to_string(), &expected, "{}", shell);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_shell_keeps_its_own_variables() {
    let command = "echo $KEPT ${KEPT} ${UNSET:-x} $KEPT.json \\$step.stdout '$other.stdout'; [ $$step.a = $$'step.a' ] || echo no";
    assert_eq!(run("/bin/sh", command, b"value"), b"kept kept x kept.json $step.stdout $other.stdout\n");
}

#[test]
fn arithmetic_takes_whole_numbers_only() {
    assert_eq!(run("/bin/sh", "echo $(( ($step.stdout + 1) * ${v} )) ${v}", b"-4\n"), b"12 -4\n\n");
    for command in ["echo $((${v} + 1))", "(( ${v} ))", "echo ${x:${v}}", "echo ${x[${v}]}", "echo $((${x:-${v}}))"] {
        let refusal = bind(command, |_| Ok(Some(b"a[$(touch x)]".to_vec()))).unwrap_err();
        assert!(refusal.message.contains("not a whole number"), "{command}");
    }
}

#[test]
fn so_does_the_arithmetic_that_only_bash_has() {
    for (command, printed) in [
        ("for ((i=0; i<@; i++)); do echo $i; done", "0\n1\n"),
        ("[[ @ -gt 0 ]] && echo yes", "yes\n"),
        ("[[ a == a && ( 1 \\\n-lt \"@\" ) ]] && echo yes", "yes\n"),
        ("[[ ${UNSET:-@} -eq 2 ]] && echo yes", "yes\n"),
        ("echo $[@ + 1] \"$[@]\"", "3 2\n"),
        ("a[@]=x; echo ${!a[*]}", "2\n"),
        ("a[1 + @]+=x; echo ${!a[*]}", "3\n"),
        ("a=([@]=x); echo ${!a[*]}", "2\n"),
        ("a=(a b ccc); echo ${#a[@]}", "3\n"),
    ] {
        let command = command.replace('@', "$step.stdout");
        assert_eq!(run("bash", &command, b"2\n"), printed.as_bytes(), "{command}");
        let refusal = bind(&command, |_| Ok(Some(b"a[$(touch x)]".to_vec()))).unwrap_err();
        assert!(refusal.message.contains("not a whole number"), "{command}");
    }
    let beside =
        "[[ ${v} == ${v} && 1 -eq 1 && -n ${v} && $(echo ${v} | wc -l) -eq 1 ]] && a[0]=${v} && echo [${v}] -eq";
    assert_eq!(run("bash", beside, b"$(touch x)"), b"[$(touch x)] -eq\n");
}

#[test]
fn what_no_program_can_be_given_is_refused() {
    for value in [b"a\0b".to_vec(), vec![b'a'; 128 << 10]] {
        assert!(bind("echo ${v}", |_| Ok(Some(value.clone()))).unwrap_err().message.contains("pass it as `stdin`"));
    }
    assert!(bind(&"\"$(".repeat(100_000), |_| Ok(None)).unwrap_err().message.contains("nests"));
}
