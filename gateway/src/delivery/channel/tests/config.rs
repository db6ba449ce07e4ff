//! What a channel's table and its targets may hold.

use drover_bus::config::ChannelConfig;

use super::channel;

fn bot(kind: &str) -> ChannelConfig {
    channel(&format!("kind = '{kind}'\ntoken = 't'"))
}

#[test]
fn a_bad_table_is_refused_with_its_cause() {
    for (table, cause) in [
        ("kind = 'irc'", "unknown variant `irc`"),
        ("kind = 'slack'\ntokn = 't'", "unknown field `tokn`"),
        ("kind = 'webhook'\ntoken = 't'", "unknown field `token`"),
        ("kind = 'command'\ncommand = ['x']\nurl = 'u'", "unknown field `url`"),
        ("kind = 'slack'", "set `token` or `token_file`"),
        ("kind = 'slack'\ntoken = ' '", "`token` is empty"),
        ("kind = 'slack'\ntoken = 't'\ntoken_file = '/t'", "keep one"),
        ("kind = 'slack'\ntoken_file = '~/t'", "relative path"),
        ("kind = 'discord'\ntoken = 't'\nto = 'general'", "\"general\" is not a discord target"),
        ("kind = 'telegram'\ntoken = 't'\napi_url = 'proxy'", "`api_url` is not a web address"),
        ("kind = 'webhook'", "set `url` or `url_file`"),
        ("kind = 'webhook'\nurl = 'file:///hook'", "`url` is not a web address"),
        ("kind = 'command'\ncommand = []", "names no program"),
    ] {
        let parsed = toml::from_str::<ChannelConfig>(table).map_err(|error| error.to_string());
        let error = parsed.and_then(|channel| channel.check()).unwrap_err();
        assert!(error.contains(cause), "{table}: {error}");
    }
}

#[test]
fn debug_shows_no_secret() {
    for table in [
        "kind = 'webhook'\nurl = 'http://127.0.0.1/hunter2'\nsecret = 'hunter2'",
        "kind = 'slack'\ntoken = 'hunter2'\napi_url = 'http://me:hunter2@127.0.0.1'",
        "kind = 'command'\ncommand = ['notify', '--key=hunter2']",
    ] {
        assert!(!format!("{:?}", channel(table)).contains("hunter2"), "{table}");
    }
}

#[test]
fn targets_are_parsed_as_each_service_spells_them() {
    for (kind, to, expected) in [
        ("slack", "channel:C1234567890", ("C1234567890", false, None)),
        ("slack", "user:U123", ("U123", true, None)),
        ("slack", "#ops", ("#ops", false, None)),
        ("discord", "discord:user:42", ("42", true, None)),
        ("discord", "42", ("42", false, None)),
        ("telegram", "@ops_room", ("@ops_room", false, None)),
        ("telegram", "telegram:group:-100123:topic:7", ("-100123", false, Some("7"))),
    ] {
        let channel = bot(kind);
        let target = channel.chat_target(Some(to)).unwrap();
        assert_eq!((target.id, target.is_user, target.topic), expected);
    }
}

#[test]
fn malformed_targets_and_threads_are_refused() {
    for kind in ["slack", "discord", "telegram"] {
        for to in ["", "channel:", "ops", "#", "@", "-", "+1", "1/../2", "C1 C2", "1:topic:x", "١٢٣"] {
            assert!(bot(kind).check_target(Some(to)).unwrap_err().contains("target; use"), "{kind} {to}");
        }
        assert!(bot(kind).check_thread(Some("../1")).unwrap_err().contains("thread; use"));
    }
}

#[test]
fn only_a_chat_without_a_default_needs_a_target() {
    assert!(bot("slack").check_target(None).unwrap_err().contains("pass --to"));
    let with_default = channel("kind = 'slack'\ntoken = 't'\nto = 'channel:C1'");
    assert_eq!((with_default.default_target(), with_default.check_target(None)), (Some("channel:C1"), Ok(())));
    let command = channel("kind = 'command'\ncommand = ['x']");
    assert_eq!((command.check_target(None), command.check_target(Some("any thing"))), (Ok(()), Ok(())));
}
