//! What `deploy/package` builds works away from the checkout.

use drover_tests::*;

#[test]
fn each_package_holds_a_working_binary_with_its_manual_and_completions() {
    if should_skip_without(&["strip"]) {
        return;
    }
    let drover = Drover::new(Bus::Socket, "");
    let mut copy = drover.program("cp");
    copy.arg("-R").args(["README.md", "CHANGELOG.md", "LICENSE", "docs", "deploy", "examples"].map(project_file));
    Running::start(copy.arg(".")).finish().expect(0);
    drover.write("deploy/.env", "PASSWORD=secret");
    let script = drover.work().join("deploy/package");
    // The debugging sections would take most of the time.
    drover.shell("strip -o built \"$(command -v drover)\"").expect(0);
    let built = Running::start(drover.program(script).args(["--binary", "built", "--out", "to here"])).finish();
    let has_deb = built.expect(0).contains(".deb\n");
    assert_eq!(has_deb, drover.shell("command -v dpkg-deb").code == 0);

    let unpack = [
        "mkdir usr && tar -xzf 'to here'/drover-*.tar.gz --strip-components=1 -C usr",
        "rm -r usr && dpkg-deb -x 'to here'/drover_*.deb .",
    ];
    for unpack in &unpack[..1 + usize::from(has_deb)] {
        drover.shell(unpack).expect(0);
        assert_eq!(drover.shell("usr/bin/drover run -- echo hello && usr/bin/drover down >&2").expect(0), "hello");
        assert!(drover.shell("gzip -dc usr/share/man/man1/drover-cron-add.1.gz").expect(0).contains(r"\-\-every"));
        assert!(drover.read("usr/share/bash-completion/completions/drover").contains("--retry-lost"));
        assert!(drover.read("usr/share/doc/drover/docs/backup.md").contains("drover restore"));
        let is_shipped = |name| drover.work().join("usr/share/doc/drover/deploy").join(name).exists();
        assert_eq!(["compose.yaml", "systemd/drover.service", ".env"].map(is_shipped), [true, true, false]);
    }
    drover.shell("cd 'to here' && sha256sum -c SHA256SUMS").expect(0);
}
