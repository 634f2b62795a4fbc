use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, Response, Url};
use throng_repo::{Endpoint, Secret};

use crate::Error;
use crate::access::{self, LONGEST_CONNECT};

/// Makes requests to one URL.
pub struct Client {
    inner: reqwest::Client,
    url: Url,
    login: Option<(String, String)>,
    headers: HeaderMap,
}

impl Client {
    pub fn new(endpoint: &Endpoint, follows_redirects: bool) -> Result<Self, Error> {
        let url = url(endpoint.url.as_ref().ok_or_else(|| Error::Url("there is none".into()))?)?;
        let (login, headers) = (access::login(endpoint)?, headers(endpoint)?);
        let (origin, has_secrets) = (url.origin(), login.is_some() || !headers.is_empty());
        let needs_tls = url.scheme() == "https";
        let policy = Policy::custom(move |next| {
            let is_safe =
                next.url().origin() == origin || !has_secrets && (!needs_tls || next.url().scheme() == "https");
            if follows_redirects && is_safe && next.previous().len() <= MAX_REDIRECTS {
                next.follow()
            } else {
                next.stop()
            }
        });
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(access::tls(&endpoint.tls.clone().unwrap_or_default())?)
            .user_agent(concat!("throng/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(LONGEST_CONNECT)
            .timeout(LONGEST_REQUEST)
            .referer(false)
            .redirect(policy);
        let builder = if is_loopback(&url) { builder.no_proxy() } else { builder };
        Ok(Client { inner: builder.build().map_err(failure)?, url, login, headers })
    }

    pub fn request(&self, method: Method) -> RequestBuilder {
        let request = self.inner.request(method, self.url.clone());
        self.login.iter().fold(request, |request, (name, password)| request.basic_auth(name, Some(password)))
    }

    /// Anything but success is an error. The user's headers replace ours.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = request.headers(self.headers.clone()).send().await.map_err(failure)?;
        let wait = response.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.trim().parse().ok());
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(Error::Status(status, wait.map(Duration::from_secs))),
        }
    }
}

pub async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        if bytes.len() + chunk.len() > limit {
            return Err(Error::TooLarge(limit));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

pub fn url(given: &Secret) -> Result<Url, Error> {
    match Url::parse(access::reveal(given)?.trim()).map_err(|cause| Error::Url(cause.to_string()))? {
        url if ["http", "https"].contains(&url.scheme()) => Ok(url),
        _ => Err(Error::Url("`url_env` and `url_file` are only for http and https".into())),
    }
}

/// What can be checked without the secrets.
pub fn check(endpoint: &Endpoint) -> Result<(), Error> {
    let is_plain = |secret: &&Secret| matches!(secret, Secret::Plain(_));
    endpoint.url.iter().filter(is_plain).try_for_each(|given| url(given).map(drop))?;
    let blank = Secret::Plain(String::new());
    endpoint
        .headers
        .iter()
        .try_for_each(|(name, value)| header(name, Some(value).filter(is_plain).unwrap_or(&blank)).map(drop))
}

fn headers(endpoint: &Endpoint) -> Result<HeaderMap, Error> {
    let mut all = HeaderMap::new();
    for (name, value) in &endpoint.headers {
        let (parsed, value) = header(name, value)?;
        all.try_insert(parsed, value).map_err(Error::of)?;
    }
    Ok(all)
}

fn header(name: &str, value: &Secret) -> Result<(HeaderName, HeaderValue), Error> {
    let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(access::reveal(value)?).ok());
    let (name, mut value) = parsed.ok_or_else(|| Error::Header(name.to_owned()))?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// A proxy's own host would answer for it.
fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn failure(error: reqwest::Error) -> Error {
    Error::of(error.without_url())
}

/// A nation's vehicles arrive in that over a poor line.
const LONGEST_REQUEST: Duration = Duration::from_secs(30);

/// Real feeds take one or two, to a store of files.
const MAX_REDIRECTS: usize = 5;
