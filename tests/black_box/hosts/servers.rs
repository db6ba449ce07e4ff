//! NATS servers that drover does not run.

use super::off_loopback;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use drover_tests::*;
use nkeys::KeyPair;

/// `drover` has the server's address, and what it needs beyond that.
#[track_caller]
fn serves(drover: &Drover, url: &str) {
    drover.ok(&["up", "--detach", "--nats", url]);
    assert_eq!(drover.ok(&["run", "--", "echo served"]), "served");
}

fn with_file(key: &str, content: &str) -> Drover {
    let drover = Drover::on_nats("");
    drover.write("file", content);
    drover.configure(&format!("[nats]\n{key} = '{}'\n", drover.work().join("file").display()));
    drover
}

#[test]
fn a_token_or_an_nkey_lets_drover_in() {
    let nats = NatsServer::start("authorization { token: \"s3/cret\" }");
    serves(&Drover::on_nats(""), &nats.url().replace("//", "//s3%2Fcret@"));

    let user = KeyPair::new_user();
    let nats = NatsServer::start(&format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key()));
    serves(&with_file("nkey_file", &format!("\u{feff}{}\r\n", user.seed().unwrap())), &nats.url());
    let stranger = with_file("nkey_file", &KeyPair::new_user().seed().unwrap());
    stranger.run(&["status", "--nats", &nats.url()]).expect_error(1, "refused the credentials");
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = 2.into();
    let body = json!({ "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
    let encoded = |part: Value| URL_SAFE_NO_PAD.encode(part.to_string());
    let signed = format!("{}.{}", encoded(json!({ "typ": "JWT", "alg": "ed25519-nkey" })), encoded(body));
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn a_credentials_file_lets_drover_in() {
    let (operator, account, user) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_user());
    let limits = json!({ "subs": -1, "data": -1, "payload": -1, "conn": -1 });
    let nats = NatsServer::start(&format!(
        "operator: \"{}\"\nresolver: MEMORY\nresolver_preload {{ {}: \"{}\" }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "limits": limits })),
    ));
    let credentials = format!(
        "-----BEGIN NATS USER JWT-----\r\n{}\r\n------END NATS USER JWT------\r\n\r\n\
         -----BEGIN USER NKEY SEED-----\r\n{}\r\n------END USER NKEY SEED------\r\n",
        jwt(&account, &user, json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 })),
        user.seed().unwrap(),
    );
    serves(&with_file("creds_file", &credentials), &nats.url());
    let wrong = with_file("creds_file", "a password");
    wrong.run(&["status", "--nats", &nats.url()]).expect_error(1, "not a NATS credentials file");
}

#[test]
fn a_private_authority_and_a_client_certificate_are_used() {
    let drover = Drover::on_nats("");
    let [server, client] = ["server", "client"].map(|name| {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        drover.write(&format!("{name}.pem"), made.cert.pem());
        drover.write(&format!("{name}.key"), made.signing_key.serialize_pem());
        drover.work().join(name).display().to_string()
    });
    let nats = NatsServer::start(&format!(
        "tls {{ cert_file: '{server}.pem', key_file: '{server}.key', ca_file: '{client}.pem', verify: true, timeout: 30 }}"
    ));
    let url = nats.url().replace("nats://127.0.0.1", "tls://localhost");
    drover.run(&["status", "--nats", &url]).expect_error(1, "check ca_file");
    drover
        .configure(&format!("[nats]\nca_file = '{server}.pem'\ncert_file = '{client}.pem'\nkey_file = '{client}.key'"));
    serves(&drover, &url);
}

#[test]
fn work_goes_on_while_any_node_of_a_cluster_is_left() {
    let ports = [free_port(), free_port(), free_port()];
    let routes = ports.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(", ");
    let mut nodes = ports.map(|port| {
        NatsServer::start(&format!("cluster {{ name: c, listen: \"127.0.0.1:{port}\", routes: [{routes}] }}"))
    });
    let drover = Drover::using(&nodes.each_ref().map(NatsServer::url).join(","), "");
    let _roles = (drover.start_gateway(), drover.start_worker(&[]));
    let run = drover.start(&["run", "--", &format!("echo before; {}; echo after", gate("go"))]);
    until("the first line", || run.stdout() == "before\n");
    nodes[0].kill();
    nodes[1].kill();
    drover.ok(&["run", "--", "true"]);
    nodes[0].restart();
    nodes[2].kill();
    drover.open_gate("go");
    assert_eq!(run.finish().expect(0), "before\nafter");
}

#[test]
fn off_loopback_a_server_needs_tls_and_credentials_unless_the_user_says_otherwise() {
    if should_skip_without_namespaces() {
        return;
    }
    let drover = Drover::on_nats("");
    let script = r#"
        nats-server --addr 192.0.2.1 --log nats.log >/dev/null 2>&1 &
        until grep -qs 'Server is ready' nats.log; do sleep 0.05; done
        export DROVER_NATS_URL=nats://user:word@192.0.2.1:4222
        drover gateway 2>&1
        printf '[nats]\nallow_plaintext = true\n' >> ../state/config.toml
        drover worker 2>&1
        echo 'allow_unauthenticated = true' >> ../state/config.toml
        drover up --detach >/dev/null && drover run -- echo allowed
    "#;
    let printed = off_loopback(&drover, script);
    let lines: Vec<_> = printed.lines().collect();
    assert!(lines[0].contains("does not speak TLS") && lines[1].contains("asks for no credentials"), "{printed}");
    assert_eq!(lines[2..], ["allowed"]);
}
