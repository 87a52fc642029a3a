//! Requests and answers, in few words.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderMap, Request};

#[derive(Clone)]
pub struct Api {
    pub url: String,
    agent: Agent,
    headers: Vec<(String, String)>,
}

impl Api {
    pub fn new(url: &str) -> Self {
        let config =
            Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        // A connection is dropped before the server would drop it, so no request races with that.
        let config = config.accept_encoding("identity").max_idle_age(Duration::from_secs(2));
        let agent = config.timeout_global(Some(Duration::from_secs(300))).build().into();
        Self { url: url.to_owned(), agent, headers: Vec::new() }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name.to_owned(), value.to_owned()));
        api
    }

    pub fn bearing(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub fn try_send(&self, method: &str, path: &str, body: &[u8]) -> Result<Answer, ureq::Error> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let (head, mut body) = self.agent.run(request.body(body)?)?.into_parts();
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.with_config().read_to_vec()?,
        })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl ToString) -> Answer {
        self.try_send(method, path, body.to_string().as_bytes()).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: impl ToString) -> Answer {
        self.send("PUT", path, body)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: impl ToString) -> Answer {
        self.send("PATCH", path, body)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: impl ToString) -> Answer {
        self.send("POST", path, body)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, "")
    }

    /// Of the pool `tsdb`, like the next two.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.get("/v1/pools/tsdb/status").json()
    }

    #[track_caller]
    pub fn status_of(&self, producer: &str) -> Value {
        self.get(&format!("/v1/pools/tsdb/producers/{producer}/status")).json()
    }

    #[track_caller]
    pub fn check_in(&self, producer: &str, body: Value) {
        self.put(&format!("/v1/pools/tsdb/producers/{producer}/status"), body).ok();
    }

    pub fn connect(&self) -> TcpStream {
        TcpStream::connect(self.url.rsplit('/').next().unwrap()).unwrap()
    }

    /// Sends the head of a request, such as `GET /path`, and does not wait for the answer.
    pub fn begin(&self, request: &str, headers: &[&str]) -> TcpStream {
        let mut stream = self.connect();
        let headers: String = headers.iter().flat_map(|header| [header, "\r\n"]).collect();
        stream
            .write_all(format!("{request} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n").as_bytes())
            .unwrap();
        stream
    }

    /// Sends a whole request, and does not wait for the answer.
    pub fn begin_with(&self, request: &str, body: impl ToString) -> TcpStream {
        let body = body.to_string();
        let mut stream = self.begin(request, &[&format!("Content-Length: {}", body.len())]);
        stream.write_all(body.as_bytes()).unwrap();
        stream
    }
}

/// The answer to a request from [`Api::begin`].
pub fn read_answer(stream: &TcpStream) -> Answer {
    stream.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
    let mut reader = BufReader::new(stream);
    let mut lines = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let status = lines.next().expect("an answer")[9..12].parse().unwrap();
    let header = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
    };
    let headers: HeaderMap = lines
        .filter_map(header)
        .collect::<Vec<(ureq::http::HeaderName, _)>>()
        .into_iter()
        .collect();
    let mut answer = Answer { status, headers, body: Vec::new() };
    answer
        .body
        .resize(answer.header("content-length").map_or(0, |length| length.parse().unwrap()), 0);
    std::io::Read::read_exact(&mut reader, &mut answer.body).unwrap();
    answer
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn etag(&self) -> String {
        self.header("etag").unwrap().to_owned()
    }

    #[track_caller]
    pub fn version(&self) -> u64 {
        self.header("allot-version").unwrap_or_else(|| panic!("{}", self.text())).parse().unwrap()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// What a page says, without its markup and with one space between any two words.
    pub fn words(&self) -> String {
        let html = self.text();
        let pieces = html.split_once("<body>").expect("a page").1.split('<');
        let pieces = pieces.filter_map(|piece| piece.split_once('>')).map(|(tag, text)| {
            let name = tag.trim_start_matches('/').split(' ').next().unwrap();
            let is_inline = matches!(name, "a" | "bdi" | "code" | "span" | "strong");
            format!("{}{text}", if is_inline { "" } else { " " })
        });
        let text = pieces
            .collect::<String>()
            .replace("&quot;", "\"")
            .replace("&gt;", ">")
            .replace("&amp;", "&");
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    /// The targets of a page's links, in order.
    pub fn links(&self) -> Vec<String> {
        let html = self.text();
        let rests = html.split_once("<body>").expect("a page").1.split("href=\"").skip(1);
        rests.map(|rest| rest.split('"').next().unwrap().replace("&amp;", "&")).collect()
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 200, "{}", self.text());
        self
    }

    /// The body of an answer that must be a success.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_slice(&self.ok().body).unwrap()
    }

    /// The body of an answer that must be this error.
    #[track_caller]
    pub fn problem(self, status: u16, code: &str) -> Value {
        let problem: Value = serde_json::from_slice(&self.body)
            .unwrap_or_else(|_| panic!("{}: {}", self.status, self.text()));
        assert_eq!(
            (self.status, problem["code"].as_str()),
            (status, Some(code)),
            "{:.500}",
            problem.to_string()
        );
        assert_eq!(self.header("content-type"), Some("application/problem+json"));
        assert_eq!(
            (&problem["status"], &problem["type"]),
            (&status.into(), &format!("urn:allot:problem:{code}").into())
        );
        assert_eq!(self.header("retry-after").is_some(), status == 503);
        problem
    }

    /// The `detail` of an answer that must be this error.
    #[track_caller]
    pub fn detail(self, status: u16, code: &str) -> String {
        self.problem(status, code)["detail"].as_str().unwrap().to_owned()
    }
}
