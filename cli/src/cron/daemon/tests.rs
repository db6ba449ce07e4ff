//! Each test builds a host's files in a temporary directory.

use tempfile::TempDir;

use super::*;

const DEBIAN_FILES: [(&str, &str); 6] = [
    ("/usr/sbin/cron", ""),
    ("/etc/default/cron", "READ_ENV=\"yes\"\n#EXTRA_OPTS=\"-P\"\n"),
    ("/etc/pam.d/cron", "session required pam_env.so\nsession required pam_env.so envfile=/etc/default/locale\n"),
    ("/etc/environment", "PATH=\"/opt/bin:/usr/bin\"\nLANG=C\nPROXY=squid\nHOME=/other\n"),
    ("/etc/default/locale", "# Generated\nLANG=\"de_DE.UTF-8\"\n"),
    ("/lib/systemd/system/cron.service", "[Service]\nExecStart=/usr/sbin/cron -f $EXTRA_OPTS\n"),
];
const CRONIE_FILES: [(&str, &str); 5] = [
    ("/usr/sbin/crond", "\0CRON_TZ\0/usr/bin:/bin:/usr/sbin:/sbin\0"),
    ("/etc/pam.d/crond", "auth include system-auth\nsession include system-auth\n"),
    ("/etc/pam.d/system-auth", "auth required pam_env.so\n"),
    ("/etc/environment", "PATH=/opt/bin\nLANG=C\nPROXY=squid\n"),
    ("/etc/locale.conf", "LANG=\"fr_FR.UTF-8\"\nLC_TIME=en_GB.UTF-8\n"),
];

fn create_host(files: &[(&str, &str)], overrides: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (path, content) in files.iter().chain(overrides) {
        let path = resolve_path(root.path(), path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    root
}

fn load_daemon(root: &TempDir, dialect: Dialect, uid: u32, kind: Kind) -> Daemon {
    let account = Account { uid, name: "ada".into(), home: "/home/ada".into(), config: PathBuf::new() };
    Daemon::load(root.path(), dialect, &account, kind)
}

fn format_environment(root: &TempDir, dialect: Dialect) -> String {
    let daemon = load_daemon(root, dialect, 1000, Kind::User);
    assert_eq!(daemon.warnings, [""; 0]);
    daemon.env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_dialect_is_detected_from_a_binary_and_its_configuration() {
    for (files, expected) in [
        (&DEBIAN_FILES[..], Some(Dialect::Debian)),
        (&CRONIE_FILES, Some(Dialect::Cronie)),
        (&[("/usr/sbin/cron", ""), ("/usr/lib/pam.d/crond", "")], Some(Dialect::Cronie)),
        (&DEBIAN_FILES[1..], None),
        (&[("/usr/sbin/crond", "")], None),
    ] {
        assert_eq!(Dialect::detect(create_host(files, &[]).path()), expected, "{files:?}");
    }
    assert_eq!(Dialect::detect(create_host(&DEBIAN_FILES, &CRONIE_FILES[1..]).path()), Some(Dialect::Debian));
}

#[test]
fn debian_sets_its_defaults_over_the_pam_environment() {
    let expected = "HOME=/home/ada LANG=de_DE.UTF-8 LOGNAME=ada PATH=/usr/bin:/bin PROXY=squid SHELL=/bin/sh";
    assert_eq!(format_environment(&create_host(&DEBIAN_FILES, &[]), Dialect::Debian), expected);
    let host_without_cron = create_host(&DEBIAN_FILES[3..5], &[]);
    assert_eq!(format_environment(&host_without_cron, Dialect::Debian), expected);
}

#[test]
fn cronie_sets_the_system_locale_and_sbin_directories() {
    let root = create_host(&CRONIE_FILES, &[]);
    assert_eq!(
        format_environment(&root, Dialect::Cronie),
        "HOME=/home/ada LANG=fr_FR.UTF-8 LC_TIME=en_GB.UTF-8 LOGNAME=ada PATH=/usr/bin:/bin:/usr/sbin:/sbin \
         PROXY=squid SHELL=/bin/sh USER=ada"
    );
    let env = load_daemon(&root, Dialect::Cronie, 0, Kind::System).env;
    assert_eq!((env.get("PROXY"), env["LANG"].as_str()), (None, "fr_FR.UTF-8"));
}

#[test]
fn cronie_inherits_only_locale_and_random_delay_from_its_settings() {
    let root = create_host(&CRONIE_FILES, &[(CRONIE_SETTINGS, "RANDOM_DELAY=3\nLANG=C.UTF-8\nOTHER=1\n")]);
    let daemon = load_daemon(&root, Dialect::Cronie, 1000, Kind::User);
    assert_eq!((daemon.stagger_ms, &*daemon.env["LANG"], daemon.env.get("OTHER")), (Some(180_000), "C.UTF-8", None));
}

#[test]
fn the_generic_dialect_reads_no_host_files() {
    assert_eq!(
        format_environment(&create_host(&DEBIAN_FILES, &[]), Dialect::Generic),
        "HOME=/home/ada LOGNAME=ada PATH=/usr/bin:/bin SHELL=/bin/sh USER=ada"
    );
}

#[test]
fn the_default_path_depends_on_the_daemons_options_and_binary() {
    let ubuntu_unit = ("/lib/systemd/system/cron.service", "ExecStart=/usr/sbin/cron -f -P $EXTRA_OPTS\n");
    for (dialect, file, expected) in [
        (Dialect::Debian, ubuntu_unit, "/opt/bin:/usr/bin"),
        (Dialect::Debian, (DEBIAN_SETTINGS, "EXTRA_OPTS='-L 5 -P'"), "/opt/bin:/usr/bin"),
        (Dialect::Cronie, (CRONIE_SETTINGS, "CRONDARGS=-P\nPATH=/srv/bin"), "/srv/bin"),
        (Dialect::Cronie, (CRONIE_SETTINGS, "CRONDARGS=-P"), SYSTEMD_PATH),
        (Dialect::Cronie, (CRONIE_SETTINGS, "PATH=/srv/bin"), CRONIE_PATH),
        (Dialect::Cronie, ("/usr/sbin/crond", "\0CRON_TZ\0/usr/bin:/bin\0"), "/usr/bin:/bin"),
    ] {
        let root = create_host(if dialect == Dialect::Debian { &DEBIAN_FILES[..] } else { &CRONIE_FILES }, &[file]);
        assert_eq!(load_daemon(&root, dialect, 1000, Kind::User).env["PATH"], expected, "{file:?}");
    }
}

#[test]
fn only_files_that_the_pam_service_names_are_read() {
    let service = "@include cron\n#session required pam_env.so\nsession required pam_env.so readenv=0\n\
                   account include other\n-session [default=1 success=ok] pam_env.so envfile=/etc/site\n";
    let site = "export A='one two'\n  B=$A#comment\nC=x\\\ny\nnot a name=1\n";
    let files = [("/etc/pam.d/cron", service), ("/etc/pam.d/other", "auth required pam_env.so"), ("/etc/site", site)];
    assert_eq!(
        format_environment(&create_host(&DEBIAN_FILES, &files), Dialect::Debian),
        "A=one two B=$A C=xy HOME=/home/ada LOGNAME=ada PATH=/usr/bin:/bin SHELL=/bin/sh"
    );
}

#[test]
fn host_variables_that_are_not_imported_produce_warnings() {
    let root = create_host(&DEBIAN_FILES, &[("/etc/security/pam_env.conf", "PAGER DEFAULT=less\n")]);
    std::fs::write(root.path().join("etc/environment"), b"CITY=K\xf6ln\n").unwrap();
    let Daemon { warnings, env, .. } = load_daemon(&root, Dialect::Debian, 1000, Kind::User);
    assert_eq!((warnings.len(), env.get("CITY")), (2, None), "{warnings:?}");
    assert!(warnings[0].contains("pam_env.conf") && warnings[1].contains("CITY in /etc/environment"), "{warnings:?}");
}

#[test]
fn the_host_zone_comes_from_localtime() {
    let root = create_host(&[("/etc/timezone", "Europe/Berlin\n")], &[]);
    let localtime = root.path().join("etc/localtime");
    assert_eq!(find_host_zone(root.path()).unwrap(), "UTC");
    std::fs::write(&localtime, "TZif").unwrap();
    assert_eq!(find_host_zone(root.path()).unwrap(), "Europe/Berlin");
    std::fs::remove_file(&localtime).unwrap();
    std::os::unix::fs::symlink("../usr/share/zoneinfo/Asia/Tokyo", &localtime).unwrap();
    assert_eq!(find_host_zone(root.path()).unwrap(), "Asia/Tokyo");
}
