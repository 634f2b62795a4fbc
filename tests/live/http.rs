//! A client of the console. It speaks HTTP/1.0, where an answer ends with its connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::deployment::{Deployment, PATIENCE};

#[derive(Clone)]
pub struct Api {
    pub address: String,
    headers: String,
}

/// The server-sent events of one answer.
pub struct Stream {
    lines: BufReader<TcpStream>,
    /// As a browser would give it back.
    pub last_id: String,
}

impl Api {
    /// Of `console-1`, once it misses no event.
    pub fn of(deployment: &Deployment) -> Self {
        let pid = deployment["console-1"].pid();
        let status = deployment.status_when(|status| status["consoles"][0]["pid"] == pid);
        Api::at(status["consoles"][0]["url"].as_str().unwrap())
    }

    pub fn at(url: &str) -> Self {
        let address = url.strip_prefix("http://").unwrap().to_owned();
        Api { headers: format!("Host: {address}\r\n"), address }
    }

    /// A later header replaces an earlier one of its name.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let others = self.headers.split_inclusive("\r\n").filter(|line| !line.starts_with(name));
        Api { headers: format!("{}{name}: {value}\r\n", others.collect::<String>()), ..self.clone() }
    }

    pub fn holding(&self, token: &str) -> Self {
        self.with("Authorization", &format!("Bearer {}", token.trim()))
    }

    /// `request` is a method and a route below `/api/v1/`, or one from the root.
    #[track_caller]
    pub fn expect(&self, status: u16, request: &str, body: impl ToString) -> Value {
        let (found, mut rest) = self.ask(request, &body.to_string());
        let mut text = String::new();
        rest.read_to_string(&mut text).unwrap();
        assert_eq!(found, status, "{request}: {text}");
        serde_json::from_str(&text).unwrap_or(Value::String(text))
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Value {
        self.expect(200, &format!("GET {route}"), "")
    }

    /// Returns once no event can be missed.
    #[track_caller]
    pub fn follow(&self, query: &str) -> Stream {
        let (status, lines) = self.ask(&format!("GET events?{query}"), "");
        assert_eq!(status, 200);
        let mut stream = Stream { lines, last_id: String::new() };
        assert_eq!(stream.next().0, "ready");
        stream
    }

    /// Gives its id too.
    #[track_caller]
    pub fn query(&self, question: Value) -> (String, Stream) {
        let (status, mut lines) = self.ask("POST queries", &question.to_string());
        assert_eq!(status, 200, "{}", std::io::read_to_string(&mut lines).unwrap());
        let mut stream = Stream { lines, last_id: String::new() };
        (stream.next().1["id"].as_str().unwrap().to_owned(), stream)
    }

    pub fn ask(&self, request: &str, body: &str) -> (u16, BufReader<TcpStream>) {
        let (method, route) = request.split_once(' ').unwrap();
        let root = if route.starts_with('/') { "" } else { "/api/v1/" };
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let head = format!("{method} {root}{route} HTTP/1.0\r\n{}Content-Length: {}\r\n\r\n", self.headers, body.len());
        stream.write_all((head + body).as_bytes()).unwrap();
        let mut answer = BufReader::new(stream);
        let head: Vec<_> = (&mut answer).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), answer)
    }
}

impl Stream {
    /// The name, which most lack, and the data.
    #[track_caller]
    pub fn next(&mut self) -> (String, Value) {
        let (end, mut name, mut data) = (std::time::Instant::now() + PATIENCE, String::new(), None);
        for line in (&mut self.lines).lines().map(Result::unwrap).take_while(|_| std::time::Instant::now() < end) {
            match line.split_once(": ") {
                Some(("id", id)) => self.last_id = id.into(),
                Some(("event", own)) => name = own.into(),
                Some(("data", text)) => data = Some(serde_json::from_str(text).unwrap()),
                None if data.is_some() => break,
                _ => {}
            }
        }
        (name, data.expect("another event"))
    }

    /// One field of each of the next events.
    #[track_caller]
    pub fn take(&mut self, count: usize, field: &str) -> Vec<Value> {
        let events = Vec::from_iter((0..count).map(|_| self.next()));
        assert!(events.iter().all(|(name, _)| name.is_empty()), "{events:?}");
        events.iter().map(|(_, line)| line["event"][field].clone()).collect()
    }
}
