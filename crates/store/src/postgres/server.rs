use std::fmt;
use std::path::Path;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::{Check, Trust};
use crate::Error;
use crate::error::describe;

/// A PostgreSQL database, and how to log in to it. `Display` leaves the password out.
#[derive(Clone)]
pub struct Server {
    pub(super) config: Config,
    pub(super) trust: Trust,
}

impl Server {
    /// Takes a URL as libpq does, but for using no TLS unless `sslmode` asks. `sslrootcert` is relative to `folder`.
    pub fn parse(url: &str, folder: &Path) -> Result<Self, Error> {
        let unusable = |why: &str| Err(Error::Url(why.to_owned()));
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return unusable("write it like postgres://USER@HOST:5432/DATABASE");
        }
        let (address, options) = url.split_once('?').unwrap_or((url, ""));
        // The rest of such a password would be taken for the host or an option, and so be shown in messages.
        if address.matches('@').count() > 1 || options.contains('@') {
            return unusable("in a name or a password, write @ as %40 and ? as %3F");
        }
        let (mut mode, mut roots, mut others) = ("disable", None, Vec::new());
        for option in options.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", path)) => {
                    roots = Some(folder.join(&*percent_decode_str(path).decode_utf8_lossy()))
                }
                _ => others.push(option),
            }
        }
        let (mode, check) = match mode {
            "disable" => (SslMode::Disable, Check::Nothing),
            "prefer" => (SslMode::Prefer, Check::Nothing),
            "require" if roots.is_none() => (SslMode::Require, Check::Nothing),
            "require" | "verify-ca" => (SslMode::Require, Check::Issuer),
            "verify-full" => (SslMode::Require, Check::IssuerAndName),
            _ => return unusable("sslmode is one of disable, prefer, require, verify-ca and verify-full"),
        };
        if roots.is_some() && check == Check::Nothing {
            return unusable("sslrootcert has no effect without sslmode=verify-full or sslmode=verify-ca");
        }
        let mut config: Config =
            format!("{address}?{}", others.join("&")).parse().map_err(|error| Error::Url(describe(&error)))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return unusable("it names no host");
        }
        config.ssl_mode(mode);
        if config.get_application_name().is_none() {
            config.application_name("throng");
        }
        Ok(Server { config, trust: Trust { check, roots } })
    }

    pub fn set_password(&mut self, password: &[u8]) {
        self.config.password(password);
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => self.config.get_hostaddrs().first().map(ToString::to_string).unwrap_or_default(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        write!(f, "postgres://{host}:{port}/{}", self.config.get_dbname().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Server, String> {
        Server::parse(url, Path::new("/repo")).map_err(|error| error.to_string())
    }

    #[test]
    fn tls_is_as_the_url_asks() {
        let asked = |options| {
            let server = parse(&format!("postgres://u@localhost/d{options}")).unwrap();
            (server.config.get_ssl_mode(), server.trust.check, server.trust.roots)
        };
        assert_eq!(asked(""), (SslMode::Disable, Check::Nothing, None));
        assert_eq!(asked("?sslmode=require&connect_timeout=3"), (SslMode::Require, Check::Nothing, None));
        let roots = Some("/repo/a b.pem".into());
        assert_eq!(asked("?sslrootcert=a%20b.pem&sslmode=require"), (SslMode::Require, Check::Issuer, roots));
        assert_eq!(asked("?sslmode=verify-full&sslrootcert=system"), (SslMode::Require, Check::IssuerAndName, None));
    }

    #[test]
    fn no_message_holds_the_password() {
        assert_eq!(parse("postgres://u:secret@localhost/d").unwrap().to_string(), "postgres://localhost:5432/d");
        for url in [
            "mysql://u:secret@localhost/d",
            "postgres://u:a@secret@localhost/d",
            "postgres://u:a?secret=@localhost/d",
            "postgres://u:secret@localhost:port/d",
            "postgres://u:secret@localhost/d?sslmode=yes",
            "postgres://localhost/d?password=secret&colour=red",
            "postgres://u:secret@/d",
        ] {
            let message = parse(url).err().expect(url);
            assert!(!message.contains("secret"), "{message}");
        }
    }
}
