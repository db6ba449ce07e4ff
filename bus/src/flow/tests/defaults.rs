//! The expansion of variables in a default.

use crate::flow::Variables;
use crate::flow::expansion::Template;

fn expand_text(text: &str) -> Result<String, String> {
    let variables = [("HOME", "/h"), ("SET", "$HOME"), ("EMPTY", ""), ("LARGE", &"x".repeat(1 << 20))];
    let variables: Variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    Template::parse(text)?.expand_variables(&variables, &mut 0)
}

#[test]
fn variables_expand_as_in_a_shell() {
    for (text, expected) in [
        ("$HOME/x ${HOME}y $SET [$UNSET]", "/h/x /hy $HOME []"),
        ("${EMPTY:-a} ${EMPTY-b} ${UNSET-c} ${UNSET:=d} ${HOME:-e}", "a  c d /h"),
        ("${HOME:+a} ${EMPTY:+b} ${EMPTY+c} ${UNSET+d} ${HOME:?}", "a  c  /h"),
        ("${UNSET:-${EMPTY:-~/é}} ${UNSET:-~} ${UNSET:-\"a }\"}", "/h/é /h a }"),
        ("~/x ~/y", "/h/x ~/y"),
        ("~", "/h"),
        ("~user", "~user"),
        (r"\~/x \$HOME \`a\` \$(b) \d", r"~/x $HOME `a` $(b) \d"),
        ("$5.00 $$HOME {\"a\": 1} ^a$", "$5.00 $$HOME {\"a\": 1} ^a$"),
    ] {
        assert_eq!(expand_text(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn an_error_names_its_cause() {
    for (text, cause) in [
        ("${HOME:-$(date)}", "`$(…)`"),
        ("`date`", "backticks"),
        ("${HOME%/} x", "`${HOME%/}` is not supported"),
        ("${HOME:-a", "no closing"),
        ("${EMPTY:?set it}", "EMPTY is unset or empty: set it"),
        (&"${A:-".repeat(100_000), "nests"),
        (&"$LARGE".repeat(17), "16 MiB"),
    ] {
        let error = expand_text(text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
