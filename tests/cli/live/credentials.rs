use super::scripted::{Scripted, served};
use super::*;

fn lab(server: &Scripted, live: &str, workload: &str) -> Lab {
    let live = format!("live: {{ endpoint: '{}/v1', {live} }}", server.url);
    Lab::with(&in_turn(2, workload, "none").replace("latency: none", &live))
}

#[test]
fn another_server_gets_the_key_as_a_bearer_token() {
    let server = Scripted::start(|_| served(""));
    let lab = lab(&server, "api_key_env: OTHER_KEY", "");
    finish(lab.live("").env_remove("OTHER_KEY")).stops(2, "OTHER_KEY");
    finish(lab.live("").env("OTHER_KEY", "sk-other\n")).only();
    let head = &server.received()[1].head;
    assert!(head.starts_with("post /v1/chat/completions ") && !head.contains(KEY));
    assert!(head.contains("authorization: bearer sk-other\r\n"));
}

/// App Service names its identity endpoint in the environment, so this one is on loopback too.
#[cfg(feature = "entra")]
#[test]
fn an_entra_token_is_refreshed_during_the_run() {
    let identity = Scripted::start(|number| {
        let expires = jiff::Timestamp::now().as_second() + 2;
        let token = format!(
            r#"{{"access_token":"token-{number}","expires_on":"{expires}","token_type":"Bearer","resource":"r"}}"#
        );
        scripted::reply(200, "content-type: application/json\r\n", &token)
    });
    let server = Scripted::start(|_| served(""));
    let lab = lab(&server, "auth: managed_identity", "");
    let mut command =
        lab.live("--set workloads.chat.batch.items=500 --set workloads.chat.batch.rate=10/s");
    command
        .env("IDENTITY_ENDPOINT", &identity.url)
        .env("IDENTITY_HEADER", "h")
        .env("HTTP_PROXY", &server.url)
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    let mut child = command.env_remove("IDENTITY_SERVER_THUMBPRINT").spawn().unwrap();
    let signed = |token: &str| server.received().iter().any(|sent| sent.head.contains(token));
    wait_until(|| signed("authorization: bearer token-1"));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(signed("authorization: bearer token-0") && !signed(KEY));
    assert!(identity.received()[0].head.contains("cognitiveservices.azure.com"));
}

#[cfg(all(feature = "entra", unix))]
#[test]
fn the_azure_cli_is_asked_for_a_token() {
    use std::os::unix::fs::PermissionsExt;

    let server = Scripted::start(|_| served(""));
    let lab = lab(&server, "auth: azure_cli", "");
    let run = |script: &str| {
        std::fs::write(lab.path("az"), format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(lab.path("az"), PermissionsExt::from_mode(0o755)).unwrap();
        finish(lab.live("").env("PATH", lab.path("")))
    };
    run("echo 'Please run az login' >&2; exit 1").stops(3, "az login");
    run(r#"echo '{"accessToken":"from-az","expires_on":4102444800,"tokenType":"Bearer"}'"#).only();
    assert!(server.received()[0].head.contains("authorization: bearer from-az"));
}

/// Answers one sign-in over TLS, and gives what was posted. The certificate goes to `ca.pem`.
#[cfg(feature = "entra")]
fn authority(
    lab: &Lab,
    answer: scripted::Act,
) -> (String, std::thread::JoinHandle<scripted::Received>) {
    use std::io::Write;

    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    lab.write("ca.pem", identity.cert.pem());
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let serve = move || {
        let connection = rustls::ServerConnection::new(config.into()).unwrap();
        let mut tls = rustls::StreamOwned::new(connection, listener.accept().unwrap().0);
        let (posted, scripted::Act::Send(answer)) = (scripted::read_request(&mut tls), answer)
        else {
            panic!()
        };
        tls.write_all(answer.as_bytes()).unwrap();
        posted.unwrap()
    };
    (url, std::thread::spawn(serve))
}

#[cfg(feature = "entra")]
#[test]
fn a_client_secret_signs_in_to_a_foundry_project_and_is_never_shown() {
    let server = Scripted::start(|_| served(""));
    let live = format!(
        "live: {{ endpoint: '{}/api/projects/p', auth: client_secret, ca_file: ca.pem }}",
        server.url
    );
    let lab = Lab::with(&in_turn(1, "", "none").replace("latency: none", &live));
    let sign_in = |status, body: &str| {
        let (url, posted) = authority(&lab, scripted::reply(status, "", body));
        let variables = [
            ("AZURE_AUTHORITY_HOST", &*url),
            ("AZURE_TENANT_ID", "tenant"),
            ("AZURE_CLIENT_ID", "app"),
            ("AZURE_CLIENT_SECRET", KEY),
            ("NO_PROXY", "127.0.0.1"),
        ];
        (finish(lab.live("").envs(variables)), posted)
    };
    let refusal = format!(r#"{{"error":"invalid_client","error_description":"Expired: {KEY}"}}"#);
    sign_in(401, &refusal).0.stops(3, "Expired: (hidden)");

    let (ran, posted) =
        sign_in(200, r#"{"access_token":"issued","expires_in":3600,"token_type":"Bearer"}"#);
    ran.only();
    let (posted, head) = (posted.join().unwrap(), &server.received()[1].head);
    assert!(posted.head.starts_with("post /tenant/oauth2/v2.0/token "));
    assert!(
        posted.text.contains("scope=https%3A%2F%2Fai.azure.com%2F.default")
            && posted.text.contains(KEY)
    );
    assert!(
        head.starts_with("post /api/projects/p/openai/v1/chat/completions ")
            && head.contains("bearer issued")
    );
}
