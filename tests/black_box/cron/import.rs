//! Crontabs.

use super::*;

const CRONTAB: &str = "\u{feff}SHELL=/bin/sh\r\nMAILTO=ops\r\nGREETING = \"hello there\"\r\n\r\n# Greet\r\n\
    0 3 1 1 *\techo \"$GREETING 100\\% $PATH\"; pwd; cat%line one%line two\r\nCRON_TZ=Asia/Tokyo\r\n@yearly true\r\n@reboot true";

/// Names the dialect, so that the result does not depend on the test host's cron.
fn import_crontab(drover: &Drover, dialect: &str, flags: &[&str]) -> Value {
    drover.json(&[&["cron", "import", "crontab", "--dialect", dialect], flags].concat())
}

#[test]
fn a_crontab_arrives_disabled_and_once_and_runs_as_under_cron() {
    let drover = Drover::on_nats("");
    drover.write("crontab", CRONTAB);
    let preview = import_crontab(&drover, "generic", &["--dry-run"]);
    assert_eq!(
        (preview["jobs"].as_array().unwrap().len(), &preview["warnings"][0]["line"], drover.processes().len()),
        (3, &json!(2), 0)
    );

    let first = import_crontab(&drover, "generic", &[]);
    let job = &first["jobs"][0];
    assert_eq!(
        [&job["name"], &job["status"], &job["missed"], &first["jobs"][1]["schedule"]["tz"]],
        ["Greet", "disabled", "skip", "Asia/Tokyo"]
    );
    let again = import_crontab(&drover, "generic", &["--enable"]);
    assert_eq!((&again["added"], &again["jobs"][0]["id"]), (&json!(0), &job["id"]));
    assert_eq!((&drover.json(&["cron", "list"])["total"], drover.tasks().len()), (&json!(3), 0));

    let run = drover.json(&["cron", "run", "Greet", "--wait"]);
    let home = drover.work().parent().unwrap().display().to_string();
    assert_eq!(run["run"]["summary"], format!("hello there 100% /usr/bin:/bin\n{home}\nline one\nline two"));
    assert_eq!(drover.show("1")["timeoutMs"], Value::Null);
}

#[test]
fn a_broken_line_is_named_and_nothing_is_imported() {
    let drover = Drover::on_nats("");
    for (text, line) in
        [("* * * * * true\n0 25 * * * true\n", "line 2"), ("* * * * * true\nHOME=/nowhere\n@daily true\n", "line 3")]
    {
        drover.run_with_stdin(&["cron", "import", "-", "--dry-run"], text).expect_error(1, line);
        drover.run_with_stdin(&["cron", "import", "-"], text).expect_error(1, line);
    }
    assert_eq!(drover.json(&["cron", "status"])["jobs"], 0);
}

#[test]
fn an_imported_job_never_runs_as_another_user_or_on_another_host() {
    let nats = NatsServer::start("");
    let (here, there) = (Drover::using(&nats.url(), ""), Drover::using(&nats.url(), ""));
    let _parts = (here.start_gateway(), there.start_worker(&[]));
    let own_user = here.shell("id -un").expect(0);
    let other_user = if own_user == "nobody" { "root" } else { "nobody" };
    here.write("crontab", format!("@yearly {own_user} true\n@yearly {other_user} true\n"));
    let imported = here.json(&["cron", "import", "crontab", "--system"]);
    assert_eq!((imported["jobs"].as_array().unwrap().len(), &imported["warnings"][0]["line"]), (1, &json!(2)));

    let id = here.ok(&["cron", "run", imported["jobs"][0]["id"].as_str().unwrap()]);
    until("the other host to pass it over", || {
        here.show(&id)["waitingFor"].as_str().is_some_and(|reason| reason.contains("a worker that has"))
    });
    let _own = here.start_worker(&[]);
    here.await_status(&id, "succeeded");
}

#[test]
#[ignore = "needs real samples in the folder that DROVER_SAMPLES names"]
fn real_crontabs_are_read_whole() {
    let samples = real_samples("crontabs");
    let drover = Drover::on_nats("");
    for (name, jobs) in [("trading-bot.user", 21), ("freebsd.system", 6), ("mdadm.system", 1)] {
        let path = samples.join(format!("{name}.crontab"));
        let mut args = vec!["cron", "import", path.to_str().unwrap(), "--dry-run"];
        args.extend(name.ends_with("system").then_some("--system"));
        let report = drover.json(&args);
        let left_out = report["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|warning| warning["message"].as_str().unwrap().contains("left out"));
        assert_eq!(report["jobs"].as_array().unwrap().len() + left_out.count(), jobs, "{report:#}");
    }
}

#[test]
fn importing_an_edited_crontab_takes_its_variables_and_names_what_it_no_longer_has() {
    let drover = Drover::on_nats("");
    drover.write("crontab", b"# caf\xe9\nWORD=old\n0 1 1 1 * echo $WORD\n0 2 1 1 * true\n");
    let first = drover.json(&["cron", "import", "crontab", "--enable"]);
    drover.write("crontab", "WORD=new\n0 1 1 1 * echo $WORD\n");
    for flags in [&["--dry-run"][..], &[]] {
        let again = drover.json(&[&["cron", "import", "crontab"], flags].concat());
        assert_eq!((&again["added"], &again["jobs"][0]["payload"]["env"]["WORD"]), (&json!(0), &json!("new")));
        assert!(again["warnings"][0]["message"].as_str().unwrap().contains(first["jobs"][1]["id"].as_str().unwrap()));
    }
    assert_eq!(
        drover.json(&["cron", "run", first["jobs"][0]["id"].as_str().unwrap(), "--wait"])["run"]["summary"],
        "new"
    );
}

#[test]
fn the_shells_locale_zone_and_umask_do_not_reach_an_imported_job() {
    // No host has this offset.
    let shell_zone = "XXX-3:17";
    let drover = Drover::on_nats("")
        .with_variable("LANG", "xx_XX")
        .with_variable("LC_ALL", "xx_XX")
        .with_variable("TZ", shell_zone);
    drover.write("crontab", "# Probe\n0 3 1 1 * echo \"${LANG-unset} ${LC_ALL-unset} ${TZ-unset} $(umask)\"\n");
    for command in ["import crontab --dialect generic", "edit Probe --command-env A=b"] {
        drover.shell(&format!("umask 077; drover cron {command}")).expect(0);
        assert_eq!(drover.json(&["cron", "run", "Probe", "--wait"])["run"]["summary"], "unset unset unset 0022");
    }
    drover.ok(&["cron", "enable", "Probe"]);
    let next_run_ms = drover.json(&["cron", "get", "Probe"])["state"]["nextRunAtMs"].as_i64().unwrap();
    assert_eq!(next_run_ms % (15 * 60_000), 0, "the schedule is in {shell_zone}");
}

#[test]
fn the_dialect_changes_the_schedule_but_not_the_declaration_key() {
    let drover = Drover::on_nats("");
    drover.write("crontab", "CRON_TZ=Pacific/Chatham\nRANDOM_DELAY=5\n0 3 1 1 * true\n0 4 1 1 * true\n");
    let first = import_crontab(&drover, "cronie", &[]);
    let (job, edited_id) = (&first["jobs"][0], first["jobs"][1]["id"].as_str().unwrap());
    // The key that earlier releases stored for this line.
    assert_eq!(job["declarationKey"], "crontab:f0ebe4e94fb8840c2136c826:1");
    assert_eq!(
        job["schedule"],
        json!({"kind": "cron", "expr": "0 3 1 1 *", "tz": "Pacific/Chatham", "staggerMs": 300_000})
    );
    drover.ok(&["cron", "edit", edited_id, "--tz", "Pacific/Marquesas"]);

    for flags in [&["--dry-run"][..], &[]] {
        let report = import_crontab(&drover, "debian", flags);
        assert_eq!((&report["added"], &report["jobs"][0]["id"]), (&json!(0), &job["id"]));
        assert_eq!([&report["dialect"], &report["dialectSource"]], ["debian", "flag"]);
        assert_eq!([0, 1, 2].map(|index| report["warnings"][index]["line"].clone()), [1, 2, 3]);
        let schedule = &report["jobs"][0]["schedule"];
        assert!(schedule["tz"] != "Pacific/Chatham" && schedule["staggerMs"].is_null(), "{schedule}");
        assert_eq!(report["jobs"][1]["schedule"]["tz"], "Pacific/Marquesas");
    }

    // Whichever dialect is detected, it differs from one of these two.
    for dialect in ["debian", "cronie"] {
        let expected = import_crontab(&drover, dialect, &[])["jobs"][0]["schedule"].clone();
        assert_eq!(drover.json(&["cron", "import", "crontab"])["jobs"][0]["schedule"], expected);
    }
    assert_eq!(drover.json(&["cron", "get", job["id"].as_str().unwrap()])["schedule"], job["schedule"]);
    assert!(drover.ok(&["cron", "import", "crontab", "--dry-run"]).contains("Cron dialect: "));
}

#[test]
fn schedules_copied_from_a_web_page_are_read_as_displayed() {
    let drover = Drover::on_nats("");
    let expr = "\u{200b}30\u{a0}2\u{a0}1\u{202f}1 *\u{feff}";
    let add_schedule = |flags: &[&str]| {
        drover.json(&[&["cron", "add", "--disabled", "--command", "true"], flags].concat())["schedule"].take()
    };
    assert_eq!(add_schedule(&["--cron", expr])["expr"], "30 2 1 1 *");
    assert_eq!(add_schedule(&[expr])["expr"], "30 2 1 1 *");
    assert_eq!(add_schedule(&["\u{200b}@daily"])["expr"], "@daily");
    assert_eq!(add_schedule(&["every\u{a0}1h"])["everyMs"], 3_600_000);
    let list_times = |expr| drover.json(&["cron", "next", expr, "--from", "2030-01-01T00:00Z"]);
    assert_eq!(list_times(expr), list_times("30 2 1 1 *"));

    drover.write("crontab", format!("{expr}\u{a0}true\n"));
    let report = import_crontab(&drover, "generic", &["--dry-run"]);
    assert_eq!(report["jobs"][0]["schedule"]["expr"], "30 2 1 1 *");
    assert!(report["warnings"][0]["message"].as_str().unwrap().contains("U+00A0 (no-break space)"));
}
