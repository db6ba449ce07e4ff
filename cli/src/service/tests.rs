//! Units written into a scratch home, with the service manager's commands recorded instead of run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use tempfile::{TempDir, tempdir};

use super::launchd::Launchd;
use super::systemd::Systemd;
use super::{Account, Launch, Manager, install_with, uninstall_with, unit};

const ODD: &str = r#"/srv/a b%h$HOME"'\<&>"#;

struct Host(TempDir);

impl Host {
    fn with(folders: &[&str]) -> Self {
        let root = tempdir().unwrap();
        folders.iter().for_each(|folder| fs::create_dir_all(root.path().join(folder)).unwrap());
        Self(root)
    }

    fn account(&self) -> Account {
        Account { uid: 501, name: "ada".into(), home: self.0.path().into(), config: self.0.path().join(".config") }
    }

    fn systemd(&self) -> Systemd {
        Systemd::new(&self.account(), "drover", self.0.path())
    }

    fn launch(&self) -> Launch {
        Launch::new(Path::new("/opt/drover"), &self.0.path().join("state"), "/bin").unwrap()
    }
}

fn refuse(argv: &[String]) -> Result<()> {
    bail!("{} says no", argv[0])
}

fn lines(commands: &[Vec<String>]) -> Vec<String> {
    commands.iter().map(|argv| argv.join(" ")).collect()
}

#[track_caller]
fn assert_text(manager: &dyn Manager, program: &str, expected: &[&str]) {
    let launch = Launch::new(Path::new(program), Path::new(ODD), "/a b::.:/bin").unwrap();
    let text = install_with(manager, &launch, true, &mut refuse).unwrap().text;
    expected.iter().for_each(|part| assert!(text.contains(part), "no {part} in\n{text}"));
    assert!(!manager.path().exists(), "a dry run writes nothing");
}

#[test]
fn a_systemd_unit_keeps_odd_paths_as_text_and_spares_running_tasks() {
    let systemd = Host::with(&[]).systemd();
    let expected = [
        r#"ExecStart="/my apps/100%%/drover" up"#,
        r#"Environment="DROVER_STATE_DIR=/srv/a b%%h$HOME\"'\\<&>""#,
        r#"Environment="PATH=/a b:/bin""#,
        "\nKillMode=process\n",
    ];
    assert_text(&systemd, "/my apps/100%/drover", &expected);
    assert_text(&systemd, ODD, &[r#"ExecStart=/bin/sh -c 'exec "$$0" up' "/srv/a b%%h$$HOME\"'\\<&>""#]);
}

#[test]
fn a_launchd_agent_keeps_odd_paths_as_text_and_spares_running_tasks() {
    let expected = [
        r#"<array><string>/srv/a b%h$HOME"'\&lt;&amp;&gt;</string><string>up</string>"#,
        r#"<key>DROVER_STATE_DIR</key><string>/srv/a b%h$HOME"'\&lt;&amp;&gt;</string>"#,
        "<key>AbandonProcessGroup</key><true/>",
    ];
    assert_text(&Launchd::new(&Host::with(&[]).account(), "drover"), ODD, &expected);
}

#[test]
fn a_path_cannot_add_a_line_to_a_unit() {
    assert!(Launch::new(Path::new("/opt/drover"), Path::new("/srv/a\nUser=root"), "").is_err());
}

#[test]
fn each_state_directory_has_one_name() {
    let host = Host::with(&["real"]);
    let home = host.0.path();
    symlink("real", home.join("link")).unwrap();
    let name = |path| unit::name(&home.join(path), home).unwrap();
    assert_eq!(name(".drover/"), "drover");
    assert_ne!(name("real/a"), name("real/b"));
    let before = name("link/./a/");
    fs::create_dir(home.join("real/a")).unwrap();
    assert_eq!(name("real/a"), before);
}

#[test]
fn a_unit_is_installed_and_removed() {
    let host = Host::with(&["run/systemd/system", ".config/systemd/user/default.target.wants"]);
    let (systemd, mut ran) = (host.systemd(), Vec::new());
    let mut record = |argv: &[String]| {
        ran.push(argv.join(" "));
        Ok(())
    };
    let installed = install_with(&systemd, &host.launch(), false, &mut record).unwrap();
    assert_eq!(fs::read_to_string(&installed.path).unwrap(), installed.text);

    symlink(&installed.path, installed.path.with_file_name("default.target.wants/drover.service")).unwrap();
    assert!(!systemd.is_enabled(), "without linger it would wait for a login");
    fs::create_dir_all(host.0.path().join("var/lib/systemd/linger/ada")).unwrap();
    assert!(systemd.is_enabled());

    assert!(uninstall_with(&systemd, &mut record).unwrap().removed);
    assert!(!uninstall_with(&systemd, &mut record).unwrap().removed);
    assert!(!systemd.is_enabled());
    let expected = [
        "loginctl enable-linger ada",
        "systemctl --user daemon-reload",
        "systemctl --user enable --now drover.service",
        "systemctl --user disable --now drover.service",
    ];
    assert_eq!(ran, expected);
    assert_eq!(lines(&installed.commands), expected[..3]);
}

#[test]
fn a_failed_installation_says_what_to_try_and_changes_no_unit() {
    let host = Host::with(&["run/systemd/system"]);
    let systemd = host.systemd();
    let error = install_with(&systemd, &host.launch(), false, &mut refuse).unwrap_err().to_string();
    assert!(error.contains("loginctl says no") && error.contains("sudo loginctl enable-linger ada"), "{error}");
    assert!(!systemd.path().exists());

    fs::write(systemd.path(), "earlier").unwrap();
    install_with(&systemd, &host.launch(), false, &mut refuse).unwrap_err();
    assert_eq!(fs::read_to_string(systemd.path()).unwrap(), "earlier");
}

#[test]
fn a_host_without_systemd_gets_another_way() {
    let host = Host::with(&[]);
    let error = install_with(&host.systemd(), &host.launch(), false, &mut refuse).unwrap_err().to_string();
    assert!(error.contains("does not run systemd") && error.contains("/opt/drover up"), "{error}");
    assert!(!host.systemd().path().exists());
}

#[test]
fn an_agent_is_loaded_only_once() {
    let host = Host::with(&[]);
    let launchd = Launchd::new(&host.account(), "drover");
    for (loaded, verb) in [(false, "bootstrap"), (true, "kickstart")] {
        let mut launchctl = |argv: &[String]| {
            ensure!(loaded || argv[1] != "print");
            Ok(())
        };
        assert_eq!(install_with(&launchd, &host.launch(), false, &mut launchctl).unwrap().commands[1][1], verb);
        assert!(launchd.is_enabled());
    }
    let removed = uninstall_with(&launchd, &mut |_| Ok(())).unwrap();
    assert_eq!(lines(&removed.commands), ["launchctl bootout gui/501/local.drover"]);
    assert!(!launchd.is_enabled());
}
