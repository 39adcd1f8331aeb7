//! Commands over a connection that loses replies after the server has acted.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use weir_tests::Api;

use super::*;

/// A request's first line, and its body.
type Request = (String, Vec<u8>);

/// Passes every request on, and loses the reply the first time that it sees each.
pub struct Proxy {
    pub url: String,
    seen: Arc<Mutex<HashSet<Request>>>,
}

impl Proxy {
    pub fn before(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let proxy = Self { url, seen: Arc::default() };
        let (api, seen) = (Api::clone(server), proxy.seen.clone());
        thread::spawn(move || {
            listener.incoming().for_each(|client| relay(client.unwrap(), &api, &seen))
        });
        proxy
    }

    pub fn lost_replies(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    fn weir(&self, server: &Server, line: &str) -> Command {
        let mut command = weir(server, line);
        command.env("WEIR_URL", &self.url).env("WEIR_TOKEN", &server.key);
        command
    }
}

fn relay(client: TcpStream, api: &Api, seen: &Mutex<HashSet<Request>>) {
    let (line, body) = read_request(&client);
    let words: Vec<_> = line.split(' ').collect();
    let reply = api.send(words[0], words[1], &[], &body);
    let mut seen = seen.lock().unwrap();
    let (status, text) = match (seen.insert((line, body)), seen.len() % 2) {
        (false, _) => (reply.status, reply.text),
        (true, 0) => (504, r#"{"message": "Endpoint request timed out"}"#.to_owned()),
        (true, _) => return,
    };
    respond(client, status, &text);
}

fn respond(mut client: TcpStream, status: u16, text: &str) {
    let head =
        format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}", text.len());
    client.write_all(format!("{head}\r\n\r\n{text}").as_bytes()).unwrap();
}

fn read_request(client: &TcpStream) -> Request {
    let mut reader = BufReader::new(client);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    (head[0].clone(), body)
}

#[test]
fn a_lost_reply_never_makes_two_workflows() {
    let server = server();
    let proxy = Proxy::before(&server);
    write(&server, "jobs", "{}\n".repeat(20));
    let mut printed = proxy.weir(&server, "submit idle").succeeds();
    printed += &proxy.weir(&server, "submit idle --from jobs").succeeds();
    let first = printed.lines().next().unwrap().to_owned();
    proxy.weir(&server, &format!("cancel {first}")).succeeds();
    printed += &proxy.weir(&server, &format!("retry {first}")).succeeds();

    let made = server.list("");
    let made: HashSet<_> = made.iter().map(|workflow| workflow["id"].as_str().unwrap()).collect();
    assert_eq!(made.len(), 22);
    assert_eq!(made, printed.lines().collect());
    assert!(proxy.lost_replies() >= 4);
}

#[test]
fn a_file_is_not_offered_for_ever_to_a_server_that_cannot_write() {
    let server = server();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let api = Api::clone(&server);
    let answer = move |client: TcpStream| {
        let (line, _) = read_request(&client);
        let error = json!({"status": 503, "code": "unavailable", "detail": "no storage"});
        let text = match line.split(' ').collect::<Vec<_>>()[..] {
            ["GET", path, _] => api.get(path).text,
            _ => json!({"results": [{"status": 503, "error": error}]}).to_string(),
        };
        respond(client, 200, &text);
    };
    thread::spawn(move || listener.incoming().flatten().for_each(answer));
    write(&server, "jobs", "{}");
    let mut submit = weir(&server, "submit idle --from jobs --not-before 2999-01-01T00:00:00Z");
    let error = submit.env("WEIR_URL", url).env("WEIR_TOKEN", &server.key).fails();
    assert_has(&error, &["no storage", "--idempotency-key", "--not-before 2999-01-01T00"]);
}

#[test]
fn changes_of_settings_survive_lost_replies() {
    let server = server();
    let proxy = Proxy::before(&server);
    proxy.weir(&server, "account set initech --weight 2").succeeds();
    proxy.weir(&server, "account delete globex").succeeds();
    assert_eq!(server.get("/v1/accounts/initech").expect(200)["weight"], 2);
    server.get("/v1/accounts/globex").expect(404);
}

#[test]
fn a_key_is_not_made_twice() {
    let server = server();
    let error = Proxy::before(&server).weir(&server, "key create acme --role admin").fails();
    assert_has(&error, &["weir key list"]);
    assert_eq!(
        server.get("/v1/accounts/acme/keys").expect(200)["keys"].as_array().unwrap().len(),
        1
    );
}
