//! What only a remote endpoint gets: a proxy, and a question. The endpoint here is loopback written
//! as an IPv6 address, which throttlelab takes for another host.

use super::scripted::{Scripted, served};
use super::*;

/// A run at a server of its own, and the proxy that answers in that server's place.
fn behind_proxy(lab: &Lab) -> (Command, Scripted, Scripted) {
    let [origin, proxy] = [(); 2].map(|()| Scripted::start(|_| served("")));
    let endpoint = origin.url.replace("127.0.0.1", "[::ffff:127.0.0.1]");
    let live = format!(r#"{{endpoint: "{endpoint}", auth: none}}"#);
    let mut command = lab.live(&format!("--set 'deployments.main.live={live}' --force"));
    for name in ["http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"] {
        command.env_remove(name);
    }
    command.env("HTTP_PROXY", &proxy.url);
    (command, origin, proxy)
}

#[test]
fn a_run_goes_through_the_proxy_once_it_is_agreed_to() {
    let lab = Lab::with(&in_turn(3, "", "none"));
    let (mut command, origin, proxy) = behind_proxy(&lab);
    finish(&mut command).stops(2, "--yes");
    assert!(proxy.received().is_empty());

    assert_eq!(finish(command.arg("--yes")).only()["succeeded"], 3);
    assert_eq!((proxy.received().len(), origin.received().len()), (4, 0));
    assert!(proxy.received().iter().all(|it| it.head.starts_with("post http://[::ffff:7f00:1]:")));
}

#[cfg(unix)]
#[test]
fn nothing_is_sent_until_a_person_at_the_terminal_agrees() {
    use std::fs::File;
    use std::io::{BufRead, BufReader, Write};

    use rustix::pty;

    let lab = Lab::with(&in_turn(3, "", "none"));
    for (answer, sent) in [("\n", 0), ("no\n", 0), ("y\n", 4)] {
        let keyboard =
            File::from(pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap());
        pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).unwrap();
        let name = pty::ptsname(&keyboard, Vec::new()).unwrap().into_string().unwrap();
        let terminal = File::options().read(true).write(true).open(name).unwrap();
        let (mut command, _origin, proxy) = behind_proxy(&lab);
        let child = command.stdin(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
        drop(command);
        let mut screen =
            BufReader::new(keyboard.try_clone().unwrap()).lines().map_while(Result::ok);
        let shown: Vec<String> =
            screen.by_ref().take_while(|line| !line.contains("[y/N]")).collect();
        assert!(
            shown.iter().any(|line| line.contains("At most") && line.contains("4 requests")),
            "{shown:?}"
        );
        assert!(proxy.received().is_empty());
        (&keyboard).write_all(answer.as_bytes()).unwrap();
        let told: String = screen.collect();
        after(child);
        assert_eq!((proxy.received().len(), told.contains("nothing was sent")), (sent, sent == 0));
    }
}
