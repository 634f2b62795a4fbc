use std::time::Duration;

use throng_link::Hello;

use crate::driver::Shared;
use crate::{Client, Error, Gateway, Socket};

/// The settings of a [`Client`]. Only a gateway is required.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    id: String,
    gateways: Vec<Gateway>,
    outbox: usize,
    patience: Duration,
    socket: Option<Socket>,
}

impl Builder {
    pub(crate) fn new(id: String) -> Self {
        Builder { id, gateways: Vec::new(), outbox: DEFAULT_OUTBOX, patience: DEFAULT_PATIENCE, socket: None }
    }

    /// Adds a gateway to the end of the list. The client starts with the first, and fails over along the list.
    pub fn gateway(self, gateway: Gateway) -> Self {
        self.gateways([gateway])
    }

    /// Adds several gateways, up to [`MAX_GATEWAYS`] in all.
    pub fn gateways(mut self, gateways: impl IntoIterator<Item = Gateway>) -> Self {
        self.gateways.extend(gateways);
        self
    }

    /// How many events may await their verdict before [`Client::send`] waits: 1 to [`MAX_OUTBOX`].
    /// The default is 4,096.
    pub fn outbox(mut self, events: usize) -> Self {
        self.outbox = events;
        self
    }

    /// How long a gateway may take to welcome the client, or stay silent while it owes a verdict, before the client
    /// tries the next: 1 ms to 10 minutes. The default is 4 s. It doubles, up to three times, while connections stall
    /// without a single verdict, so that a slow link still gets its events through.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Shares a socket with other clients of this process.
    pub fn socket(mut self, socket: &Socket) -> Self {
        self.socket = Some(socket.clone());
        self
    }

    /// Starts the client and waits for its first connection.
    ///
    /// # Errors
    /// Those of [`Builder::start`], and [`Error::Unreachable`] once each gateway has been tried.
    pub async fn connect(self) -> Result<Client, Error> {
        let client = self.start()?;
        client.first_round().await?;
        Ok(client)
    }

    /// Starts the client at once, with or without a network. Events wait in the outbox until there is a connection.
    ///
    /// # Errors
    /// [`Error::Settings`] if a setting is out of range, or if this is called outside a tokio runtime.
    pub fn start(self) -> Result<Client, Error> {
        let hello = Hello { id: self.id, run: rand::random() };
        hello.check().map_err(|error| Error::Settings(error.to_string()))?;
        let (gateways, outbox, patience) = (self.gateways.len(), self.outbox, self.patience);
        if !(1..=MAX_GATEWAYS).contains(&gateways) {
            return Err(Error::Settings(format!("it has {gateways} gateways, but needs 1 to {MAX_GATEWAYS}")));
        }
        if !(1..=MAX_OUTBOX).contains(&outbox) {
            return Err(Error::Settings(format!("the outbox holds {outbox} events, but must hold 1 to {MAX_OUTBOX}")));
        }
        if !(MIN_PATIENCE..=MAX_PATIENCE).contains(&patience) {
            let range = format!("{MIN_PATIENCE:?} to {MAX_PATIENCE:?}");
            return Err(Error::Settings(format!("the patience is {patience:?}, but must be {range}")));
        }
        let runtime = tokio::runtime::Handle::try_current().map_err(|error| Error::Settings(error.to_string()))?;
        let owns_socket = self.socket.is_none();
        let shared = Shared::new(hello, self.gateways, outbox, patience, self.socket.unwrap_or_default());
        Ok(Client::spawn(shared, owns_socket, &runtime))
    }
}

/// The longest list of gateways. Going through a longer one would take many minutes.
pub const MAX_GATEWAYS: usize = 256;

/// The largest outbox, in events: twelve days of one report a second, in about 250 MB.
pub const MAX_OUTBOX: usize = 1 << 20;

/// Over an hour of one report a second. Only the events that are in it take memory.
const DEFAULT_OUTBOX: usize = 4096;

/// Time to send a first packet four times.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(4);

/// The resolution of tokio's timers.
const MIN_PATIENCE: Duration = Duration::from_millis(1);

/// No gateway keeps a silent connection for longer.
const MAX_PATIENCE: Duration = Duration::from_secs(600);
