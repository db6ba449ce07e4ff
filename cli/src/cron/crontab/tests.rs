//! Crontabs as people keep them, read on a made-up host. No command in them is ever run.

use std::path::Path;

use drover_bus::schedule::Schedule;

use super::{Crontab, Entry, Host, Kind, Problem, parse, parse_on};
use crate::account::Account;
use crate::cron::daemon::{Daemon, Dialect};

/// On a host with no configuration files.
fn load_daemon(dialect: Dialect) -> Daemon {
    let account = Account { uid: 1000, name: "ada".into(), home: "/home/ada".into(), config: "/home/ada".into() };
    Daemon::load(tempfile::tempdir().unwrap().path(), dialect, &account, Kind::User)
}

fn read(text: &str, kind: Kind) -> Result<Crontab, Vec<Problem>> {
    parse_with_dialect(text, kind, Dialect::Generic)
}

fn parse_with_dialect(text: &str, kind: Kind, dialect: Dialect) -> Result<Crontab, Vec<Problem>> {
    let host = Host {
        user: "ada".into(),
        accounts: ["bob", "mail"].map(String::from).into(),
        has_program: |name, _| ["cat", "date", "mail", "php"].contains(&name),
    };
    parse_on(&host, &load_daemon(dialect), text, kind)
}

fn entry(text: &str) -> Entry {
    read(text, Kind::User).unwrap().entries.pop().unwrap()
}

fn cron(expr: &str) -> Schedule {
    Schedule::from_expr(expr, None, None)
}

#[track_caller]
fn assert_problems(problems: &[Problem], expected: &[(usize, &str)]) {
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, (line, words)) in problems.iter().zip(expected) {
        assert!(problem.line == *line && problem.message.contains(words), "{problem:?} is not {line}: {words}");
    }
}

#[test]
fn a_job_gets_crons_defaults() {
    let job = entry("5 4 * jan SUN /bin/report  --to=x # weekly\n");
    assert_eq!((job.line, job.schedule, job.shell.as_str()), (1, cron("5 4 * jan SUN"), "/bin/sh"));
    assert_eq!(job.command, "/bin/report  --to=x # weekly");
    assert_eq!((job.env["PATH"].as_str(), job.env["LOGNAME"].as_str()), ("/usr/bin:/bin", "ada"));
}

#[test]
fn the_way_a_file_is_saved_does_not_matter() {
    let clean = read("# Report\n0 4 * * * date\nA=b\n@daily cat\n", Kind::User).unwrap();
    for text in [
        "\u{feff}# Report\r\n0 4 * * * date\r\nA=b\r\n@daily cat\r\n",
        " #Report \n\t0\t4  *\t* *\tdate \n A = b \n@daily\tcat",
    ] {
        assert_eq!(read(text, Kind::User).unwrap(), clean);
    }
}

#[test]
fn values_are_read_as_cron_reads_them() {
    for (line, value) in [
        ("A = two  words ", "two  words"),
        ("A=' kept '", " kept "),
        (r#""A" = "it's" "#, "it's"),
        ("A=", ""),
        ("A=\"\"", ""),
        ("A=$HOME/x=50% # not a comment", "$HOME/x=50% # not a comment"),
        (r#"A=say "hi""#, r#"say "hi""#),
    ] {
        assert_eq!(entry(&format!("{line}\n@daily date")).env["A"], value);
    }
}

#[test]
fn variables_hold_for_the_jobs_below_them() {
    let text = "@daily date\nSHELL=/bin/bash\nCRON_TZ=Asia/Tokyo\nRANDOM_DELAY=5\n@daily date\n\
                CRON_TZ=\nRANDOM_DELAY=0\n@daily date\n@reboot date";
    let jobs = read(text, Kind::User).unwrap().entries;
    let tokyo = Schedule::from_expr("@daily", Some("Asia/Tokyo"), Some(300_000));
    let schedules: Vec<_> = jobs.iter().map(|job| job.schedule.clone()).collect();
    assert_eq!(schedules, [cron("@daily"), tokyo, cron("@daily"), Schedule::Boot]);
    assert_eq!([&jobs[0].shell, &jobs[1].shell], ["/bin/sh", "/bin/bash"]);
}

#[test]
fn debian_ignores_cron_tz_and_random_delay_with_a_warning() {
    let text = "CRON_TZ=Asia/Tokyo\nRANDOM_DELAY=5\n@daily date\nCRON_TZ=Mars\nRANDOM_DELAY=x\nTZ=UTC\n@daily date";
    let Crontab { entries, warnings } = parse_with_dialect(text, Kind::User, Dialect::Debian).unwrap();
    assert_problems(&warnings, &[(1, "CRON_TZ"), (2, "RANDOM_DELAY"), (4, "CRON_TZ"), (5, "RANDOM"), (6, "Debian")]);
    assert!(entries.iter().all(|entry| entry.schedule == cron("@daily")));
    assert_eq!(entries[0].key_schedule, Schedule::from_expr("@daily", Some("Asia/Tokyo"), Some(300_000)));
    assert_eq!(entries[0].env["CRON_TZ"], "Asia/Tokyo");
}

#[test]
fn cronie_ignores_user_and_an_out_of_range_random_delay() {
    let text = "RANDOM_DELAY=5\nUSER=bob\n@daily date\nRANDOM_DELAY=2000\n@daily date";
    let Crontab { entries, warnings } = parse_with_dialect(text, Kind::User, Dialect::Cronie).unwrap();
    assert_problems(&warnings, &[(2, "USER is ignored"), (4, "no delay")]);
    assert_eq!(entries[0].schedule, Schedule::from_expr("@daily", None, Some(300_000)));
    assert_eq!((&entries[1].schedule, entries[1].env["USER"].as_str()), (&cron("@daily"), "ada"));
}

#[test]
fn invisible_characters_in_the_syntax_are_read_as_displayed() {
    for (kind, text, expected) in [
        (Kind::User, "30\u{a0}2\u{a0}*\u{a0}*\u{a0}*\u{a0}date -u", "U+00A0 (no-break space)"),
        (Kind::User, "\u{a0}30 \u{a0}2 * * *\u{a0} date -u", "U+00A0"),
        (Kind::User, "3\u{200b}0 \u{200b} 2 * * *\u{200b} date -u", "U+200B (zero-width space)"),
        (Kind::User, "@daily\u{3000}date -u", "U+3000"),
        (Kind::System, "30 2 * * * \u{202f}ada\u{2009}date -u", "U+2009 (Unicode space), U+202F"),
        (Kind::User, "\u{2060}A\u{a0}=\u{a0}\"b c\"\u{a0}\n@daily date", "U+00A0 (no-break space), U+2060"),
    ] {
        let crontab = read(text, kind).unwrap();
        assert_eq!(crontab.entries, read(&drover_bus::schedule::normalize_spaces(text), kind).unwrap().entries);
        assert_eq!(crontab.entries.len(), 1);
        assert_problems(&crontab.warnings, &[(1, expected)]);
    }
    let crontab =
        read("\u{a0}\u{200b}\n\u{200b}#\u{a0}0\u{a0}4\u{a0}*\u{a0}*\u{a0}*\u{a0}old\n@daily date", Kind::User);
    assert_eq!(crontab, read("\n\n@daily date", Kind::User));
}

#[test]
fn invisible_characters_in_commands_and_values_are_kept_with_a_warning() {
    let Crontab { entries, warnings } =
        read("A=b\u{a0}c\n@daily date\u{a0}-u\n@daily \u{a0}date\n@daily cat%a\u{200c}b", Kind::User).unwrap();
    let command_warning = "the command contains U+00A0";
    assert_problems(
        &warnings,
        &[(1, "the value contains U+00A0"), (2, command_warning), (3, command_warning), (4, "U+200C")],
    );
    assert_eq!(
        [&entries[0].env["A"], &entries[0].command, &entries[1].command, entries[2].input.as_ref().unwrap()],
        ["b\u{a0}c", "date\u{a0}-u", "\u{a0}date", "a\u{200c}b\n"]
    );
}

#[test]
fn an_error_names_the_invisible_characters_of_its_line() {
    let text = "1\u{ad}5 * * * * date\nexport\u{a0}A=b\n@daily \u{200b}\n0 0 12 * *\u{a0}mon\u{a0}date\n\
                30\u{fffd}2 * * * date\n\x1b[31m@daily date";
    let expected = [(1, "U+00AD"), (2, "U+00A0"), (3, "U+200B"), (4, "too many"), (5, "not UTF-8"), (6, "U+001B")];
    assert_problems(&read(text, Kind::User).unwrap_err(), &expected);
}

#[test]
fn normalization_does_not_change_the_key_schedule() {
    for (line, key_zone) in [("CRON_TZ=Asia/Tokyo\u{a0}", Some("Asia/Tokyo\u{a0}")), ("CRON_TZ\u{a0}=Asia/Tokyo", None)]
    {
        let job = entry(&format!("{line}\n@daily date"));
        assert_eq!(job.schedule, Schedule::from_expr("@daily", Some("Asia/Tokyo"), None));
        assert_eq!(job.key_schedule, Schedule::from_expr("@daily", key_zone, None));
    }
}

#[test]
fn a_percent_sign_starts_the_input() {
    for (text, command, input) in [
        (r"date +\%F\n", r"date +%F\n", None),
        (r"cat %one%%100\% \t", "cat", Some("one\n\n100% \\t\n")),
        ("cat%one%", "cat", Some("one\n")),
        ("cat%", "cat", None),
        (r"cat \\%é\\%", r"cat \\", Some("é\\%\n")),
        (r"cat a\ ", r"cat a\ ", None),
    ] {
        let job = entry(&format!("@daily {text}"));
        assert_eq!((job.command.as_str(), job.input.as_deref()), (command, input));
    }
}

#[test]
fn what_is_lost_or_surprising_is_named_by_line() {
    let text = "MAILTO=ops@example.org\nMAILTO=\"\"\nTZ=Asia/Tokyo\nPATH=$PATH:/opt\nLOGNAME=bob\n\
                @daily date +%F\n@daily cat \"50%\"\n@daily cat%fine\n@300 date";
    let crontab = read(text, Kind::User).unwrap();
    let expected = [(1, "MAILTO"), (3, "CRON_TZ"), (4, "expands"), (5, "LOGNAME"), (6, "%"), (7, "%"), (9, "300 s")];
    assert_problems(&crontab.warnings, &expected);
    assert_eq!(crontab.entries[0].env["LOGNAME"], "ada");
    assert_eq!(crontab.entries[3].schedule, Schedule::Every { every_ms: 300_000, anchor_ms: None });
}

#[test]
fn other_crons_extras_are_understood() {
    let job = entry("-0 1 * * * -n -qs date");
    assert_eq!((job.schedule, job.command.as_str()), (cron("0 1 * * *"), "date"));
    assert_eq!(entry("@every_minute date").schedule, cron("@every_minute"));
    let drawn = entry("10~12 ~0 * * * date").schedule;
    assert!(["10 0 * * *", "11 0 * * *", "12 0 * * *"].map(cron).contains(&drawn), "{drawn:?}");
}

#[test]
fn the_comment_above_a_job_is_its_hint() {
    for (above, hint) in [
        ("# Header\n#\n# Nightly backup\n# of the database\n", Some("Nightly backup")),
        ("## --- 3 reports for the sales team ---\n", Some("3 reports for the sales team")),
        ("# Far away\n\n", None),
        ("# m h  dom mon dow   command\n", None),
        ("# Old\n#0 4 * * * date\n", None),
        ("# Taken\n@daily cat\n", None),
    ] {
        assert_eq!(entry(&format!("{above}@daily date")).comment.as_deref(), hint);
    }
}

#[test]
fn every_broken_line_is_reported() {
    let broken = [
        ("61 * * * * date", "minute field"),
        ("* * * * /bin/date -u", "day-of-week field"),
        ("* * * * *", "ends early"),
        ("0 0 31 2 * date", "never fires"),
        ("0 0 12 * * mon date", "too many"),
        ("@sometimes date", "unknown schedule"),
        ("@daily %input", "no command"),
        ("@daily -x date", "unknown option"),
        ("@0 date", "above zero"),
        ("9~3 * * * * date", "minute field"),
        ("CRON_TZ=Europe/Berln", "Europe/Berlin"),
        ("export A=b", "export"),
        ("A=\"b\" # c", "quotes"),
        ("A='", "quotes"),
        ("SHELL=", "empty"),
        ("no crontab for ada", "neither"),
        ("# Old Mac\r@daily date", "carriage return"),
    ];
    let errors = read(&broken.map(|(line, _)| line).join("\n"), Kind::User).unwrap_err();
    assert_problems(&errors, &(1..).zip(broken.map(|(_, cause)| cause)).collect::<Vec<_>>());
}

#[test]
fn another_users_job_is_left_out() {
    let text = "@daily ada -n date\n@daily root date\n@daily deploy date\n@daily ada:wheel date\n@daily mail date";
    let crontab = read(text, Kind::System).unwrap();
    assert_eq!(crontab.entries.iter().map(|job| job.command.as_str()).collect::<Vec<_>>(), ["date"]);
    assert_problems(&crontab.warnings, &[(2, "as root"), (3, "as deploy"), (4, "as ada:wheel"), (5, "as mail")]);
}

#[test]
fn a_crontab_read_as_the_wrong_kind_is_noticed() {
    for command in ["root date", "ada date", "bob date", "www-data php x"] {
        assert_problems(&read(&format!("@daily {command}"), Kind::User).unwrap_err(), &[(1, "with --system")]);
    }
    for command in ["/bin/date -u", "./run x", "cd /srv && date", "php x", "A=b date", "backup", "~/x y"] {
        assert_problems(&read(&format!("@daily {command}"), Kind::System).unwrap_err(), &[(1, "without --system")]);
    }
    let doubtful = read("@daily deploy /bin/x\n@daily mail /bin/x\n@daily mail -s hi bob", Kind::User).unwrap();
    assert_problems(&doubtful.warnings, &[(1, "--system"), (2, "--system")]);
}

#[test]
#[ignore = "needs real samples in the folder that DROVER_SAMPLES names"]
fn real_crontabs_are_read() {
    let samples = std::env::var_os("DROVER_SAMPLES").expect("set DROVER_SAMPLES to the folder of samples");
    let folder = Path::new(&samples).join("crontabs");
    let daemon = load_daemon(Dialect::Generic);
    for (name, kind, other_kind, jobs, warnings) in [
        ("freebsd.system.crontab", Kind::System, Kind::User, 5, 1),
        ("mdadm.system.crontab", Kind::System, Kind::User, 1, 0),
        ("trading-bot.user.crontab", Kind::User, Kind::System, 21, 0),
    ] {
        let text = std::fs::read_to_string(folder.join(name)).unwrap();
        let crontab = parse(&text, kind, "root", &daemon).unwrap();
        assert_eq!((crontab.entries.len(), crontab.warnings.len()), (jobs, warnings), "{name}");
        assert!(crontab.entries.iter().all(|job| job.input.is_none()), "{name}");
        assert!(parse(&text, other_kind, "root", &daemon).is_err(), "{name}");
    }
}
