//! What conditions come to, and which do not parse.

use crate::flow::Condition;
use crate::flow::plan::Text;
use serde_json::json;

fn parse(text: &str) -> Result<Condition, String> {
    Condition::parse(Text { text: text.into(), at: Default::default() })
}

#[test]
fn conditions_are_strict_about_types_and_lazy_about_values() {
    let values = json!({ "one": 1.0, "ten": "10", "word": "ok", "none": null, "list": [], "zero": 0, "a": {"x": 1, "y": 2}, "b": {"y": 2.0, "x": 1} });
    let value_of = |_: &str, path: &str| if path == "broken" { Err(()) } else { Ok(values.get(path).cloned()) };
    let holds = |text: &str| parse(text).unwrap().holds(&value_of);
    for text in [
        "$s.one == 1",
        "$s.ten > 9",
        "$s.word == ok",
        "$s.word=='o\\k'",
        "$s.list",
        "$s.a == $s.b",
        "!$s.zero",
        "-1.5<=-1",
        "true || $s.broken",
        "true || false && false",
        "$s.gone != null",
        "$s.none == null",
        "18446744073709551617 > 18446744073709551616",
        "'0.10000000000000000001' > .1",
        "9007199254740993 != 9007199254740992.0",
        "007 == 7.0",
        "1e-999",
    ] {
        assert_eq!(holds(text), Ok(true), "{text}");
    }
    for text in [
        "$s.ten == 10",
        "$s.word > 1",
        "$s.word <= 1",
        "$s.gone",
        "''",
        "(true || false) && false",
        "false && $s.broken",
        "!$s.word == true",
        "$s.none >= 0",
        "0.0",
    ] {
        assert_eq!(holds(text), Ok(false), "{text}");
    }
    assert_eq!(holds("false || $s.broken"), Err(()));
}

#[test]
fn a_condition_that_does_not_parse_says_where() {
    let deep = "(".repeat(100_000);
    let cases = [
        ("$s.a = 1", "at `= 1`"),
        ("ok == $s.a", "at `ok =="),
        ("($s.a", "`)`"),
        ("$s.a &&", "it ends"),
        ("1 < 2 < 3", "at `< 3`"),
        ("${n} > 1", "`${n}` cannot"),
        ("'open", "at `'open`"),
        ("$s", "at `$s`"),
        (&deep, "nests"),
    ];
    for (text, cause) in cases {
        let refusal = parse(text).err().unwrap();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
