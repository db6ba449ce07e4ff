//! The files in deploy/, with the tools that read them.

use super::project_file;
use super::roles::operations;
use drover_tests::*;

const USERS: [&str; 5] = ["ROUTE", "GATEWAY", "WORKER", "OPERATOR", "VIEWER"];

fn deploy_file(name: &str) -> String {
    std::fs::read_to_string(project_file("deploy").join(name)).unwrap()
}

#[test]
fn systemd_accepts_the_units() {
    if should_skip_without(&["systemd-analyze"]) {
        return;
    }
    let drover = Drover::on_nats("");
    for name in ["drover.service", "drover-gateway.service", "drover-worker.service"] {
        let unit = deploy_file(&format!("systemd/{name}"));
        drover.write(name, unit.replace("/usr/bin/drover", get_binary_path().to_str().unwrap()));
        // It exits with 0 after a misspelt key, and also reports on the host's own units.
        let complaints = drover.shell(&format!("systemd-analyze verify ./{name} 2>&1")).expect(0);
        assert!(!complaints.contains(name), "{complaints}");
        assert_eq!(unit.contains("\nKillMode=process\n"), name != "drover-gateway.service");
    }
}

#[test]
fn compose_gives_each_node_a_configuration_that_nats_accepts() {
    if should_skip_without(&["docker-compose"]) {
        return;
    }
    let mut drover = Drover::on_nats("");
    let compose =
        format!("docker-compose --file {} --env-file none.env config", project_file("deploy/compose.yaml").display());
    drover.write("none.env", "");
    drover.shell(&compose).expect_error(1, "_PASSWORD");
    for user in USERS {
        drover = drover.with_variable(&format!("{user}_PASSWORD"), "0e1d");
    }
    let resolved: Value = serde_saphyr::from_str(&drover.shell(&compose).expect(0)).unwrap();
    let mut check = drover.program("nats-server");
    check.env("PATH", search_path());
    for (name, value) in resolved["services"]["nats1"]["environment"].as_object().unwrap() {
        check.env(name, value.as_str().unwrap());
    }
    Running::start(check.args(["-t", "--config"]).arg(project_file("deploy/nats-cluster.conf"))).finish().expect(0);
    assert!(drover_bus::config::Config::parse(&deploy_file("compose.toml")).unwrap().nats.allow_plaintext);
}

#[test]
fn the_sample_users_have_their_roles() {
    let passwords = USERS.map(|user| format!("{user}_PASSWORD: word\n"));
    let nats = NatsServer::start(&(passwords[1..].concat() + &deploy_file("nats-users.conf")));
    let url = |user: &str| nats.url().replace("//", &format!("//{user}:word@"));
    let [gateway, worker, operator, viewer] =
        ["gateway", "worker", "operator", "viewer"].map(|user| Drover::using(&url(user), ""));
    let _roles = (gateway.start_gateway(), worker.start(&["worker"]));
    assert_eq!(operator.run_with_stdin(&["run", "--", "cat"], "through").expect(0), "through");
    assert_eq!(viewer.ok(&["tasks", "logs", "1"]), "through");
    assert_eq!(worker.refusal(&["tasks", "list"])["code"], "forbidden");

    let (mut viewer, (reads, writes)) = (NatsClient::connect(&url("viewer")), operations());
    let is_wrong = |name: &&&str| viewer.publish(&format!("drover.api.{name}"), "").is_ok() != reads.contains(name);
    let wrong: Vec<_> = reads.iter().chain(&writes).filter(is_wrong).collect();
    assert!(wrong.is_empty(), "the viewer of deploy/nats-users.conf differs from the registry in {wrong:?}");
}
