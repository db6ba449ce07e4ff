//! Tokens, roles, and the Host and Origin checks.

use super::{lone_gateway, submit};
use drover_bus::access::{AccessRole, Tokens};
use drover_bus::home::Home;
use drover_tests::*;

/// Every path that serves data, with its method and whether a viewer may call it.
fn protected(web: &Web) -> Vec<(String, bool)> {
    let document = web.get("/api/openapi.json").json(200);
    let paths = document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/healthz");
    let described = paths.map(|(path, item)| match item.get("post") {
        Some(operation) => (format!("POST {path}"), operation["x-role"] == "viewer"),
        None => (format!("GET {path}"), true),
    });
    described.chain([("GET /api/openapi.json".into(), true)]).collect()
}

#[test]
fn every_route_checks_the_token_and_its_role() {
    let (drover, _gateway, web) = lone_gateway("");
    let worker = web.with_token(&Tokens::create(&Home::at(&drover.state()), "box", AccessRole::Worker).unwrap().secret);
    let viewer = Web::open(&drover, &["--viewer"]);
    let routes = protected(&web);
    assert!(routes.contains(&("POST /api/task.submit".into(), false)));
    for (request, is_read) in routes {
        let bare = web.send(&request, &[("Authorization", "")], "");
        assert!(bare.head.contains("www-authenticate: bearer"));
        bare.expect_error(401, "send a token");
        web.with_token(&web.token[1..]).send(&request, &[], "").expect_error(401, "wrong");
        worker.send(&request, &[], "").expect_error(403, "worker's token");
        assert_eq!(viewer.send(&request, &[], "").status == 403, !is_read, "{request}");
    }
}

#[test]
fn revoking_a_token_ends_its_streams_and_its_waits() {
    let (drover, _gateway, web) = lone_gateway("");
    let (viewer, id) = (Web::open(&drover, &["--viewer"]), submit(&web, "true"));
    let mut streams = [viewer.get("/api/events"), viewer.get("/api/events?brief=true")];
    let waiting = viewer.begin("POST /api/task.wait", &[], &json!({ "lookups": [id], "holdMs": 50_000 }).to_string());
    viewer.call("gateway.ping", json!({}));

    drover.ok(&["token", "revoke", "ui-viewer"]);
    submit(&web, "echo secret");
    viewer.post("task.list", json!({})).expect_error(401, "revoked");
    waiting.response().expect_error(401, "revoked");
    for stream in &mut streams {
        let events: Vec<_> = std::iter::from_fn(|| stream.next_event()).collect();
        assert!(
            events.last().unwrap().name == "error" && events.iter().all(|event| event.name != "task"),
            "{events:?}"
        );
    }
    assert_ne!(Web::open(&drover, &["--viewer"]).token, viewer.token);
}

#[test]
fn foreign_hosts_and_origins_are_refused() {
    let (_drover, _gateway, web) = lone_gateway("[http]\nhosts = ['drover.example']");
    let ping = |headers: &[(&str, &str)]| web.send("POST /api/gateway.ping", headers, "");
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example:80", ""] {
        ping(&[("Host", host)]).expect_error(403, "Host");
        web.send("GET /", &[("Host", host)], "").expect_error(403, "Host");
    }
    for origin in ["http://other.example", "null", "http://127.0.0.1:1", "http://drover.example.other.example"] {
        ping(&[("Origin", origin)]).expect_error(403, "Origin");
    }
    for host in ["LocalHost:8000", "[::1]:8000", "Drover.Example"] {
        ping(&[("Host", host), ("Origin", &format!("http://{host}"))]).json(200);
    }
    ping(&[("Origin", "https://drover.example")]).json(200);
    assert!(web.get("/").head.contains("content-security-policy: default-src 'none'"));
}
