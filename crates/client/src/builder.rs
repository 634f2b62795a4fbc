use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use throng_link::{Greeting, Hello, Token, Tuning};
use tokio::sync::{Notify, Semaphore, watch};

use crate::inbox::Inbox;
use crate::journal::Journal;
use crate::outbox::Outbox;
use crate::queries::Queries;
use crate::shared::{Books, Listening, Shared};
use crate::{Client, Error, Gateway, Interests, Socket};

/// The settings of a [`Client`]. Only a gateway is required.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    id: String,
    gateways: Vec<Gateway>,
    outbox: usize,
    patience: Duration,
    keep_alive: Duration,
    socket: Option<Socket>,
    token: Option<Token>,
    folder: Option<PathBuf>,
    interests: Option<Interests>,
    follows: bool,
}

impl Builder {
    pub(crate) fn new(id: String) -> Self {
        Builder {
            id,
            gateways: Vec::new(),
            outbox: DEFAULT_OUTBOX,
            patience: DEFAULT_PATIENCE,
            keep_alive: DEFAULT_KEEP_ALIVE,
            socket: None,
            token: None,
            folder: None,
            interests: None,
            follows: true,
        }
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

    /// After how much silence the client shows that it is there: 1 s to 29 minutes. The default is 20 s. A longer time
    /// spares the battery. But a NAT may then forget the client, whose messages wait until it next sends, and either end
    /// takes twice this time to notice that the other has gone.
    pub fn keep_alive(mut self, silence: Duration) -> Self {
        self.keep_alive = silence;
        self
    }

    /// What `throng token issue` printed for this client's id.
    pub fn token(mut self, token: &str) -> Self {
        self.token = Some(Token::new(token));
        self
    }

    /// Keeps the outbox in this folder, with the number of the last message taken, so that both outlive the process.
    /// [`Client::send`] and [`Client::receive`] then wait for the disk.
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Asks for messages from the start, as [`Client::listen`] does later.
    pub fn listen(mut self, interests: Interests) -> Self {
        self.interests = Some(interests);
        self
    }

    /// Whether the client takes the gateways' own list before the one given here, and moves when it is asked to. By
    /// default it does.
    pub fn follow_gateways(mut self, follows: bool) -> Self {
        self.follows = follows;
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
    /// [`Error::Storage`] if the folder is in use, damaged, or another client's.
    pub fn start(self) -> Result<Client, Error> {
        let hello = Hello { id: self.id, run: rand::random() };
        let greeting = Greeting { hello, token: self.token, follows: self.follows, asks: true };
        let checked = greeting.check().and(self.interests.iter().try_for_each(|interests| interests.0.check()));
        checked.map_err(|error| Error::Settings(error.to_string()))?;
        let (gateways, outbox, patience) = (self.gateways.len(), self.outbox, self.patience);
        if !(1..=MAX_GATEWAYS).contains(&gateways) {
            return Err(Error::Settings(format!("it has {gateways} gateways, but needs 1 to {MAX_GATEWAYS}")));
        }
        if !(1..=MAX_OUTBOX).contains(&outbox) {
            return Err(Error::Settings(format!("the outbox holds {outbox} events, but must hold 1 to {MAX_OUTBOX}")));
        }
        let periods = [
            ("patience", patience, MIN_PATIENCE, MAX_PATIENCE),
            ("keep-alive", self.keep_alive, MIN_KEEP_ALIVE, MAX_KEEP_ALIVE),
        ];
        if let Some((name, value, min, max)) = periods.iter().find(|(_, value, min, max)| value < min || value > max) {
            return Err(Error::Settings(format!("the {name} is {value:?}, but must be {min:?} to {max:?}")));
        }
        let runtime = tokio::runtime::Handle::try_current().map_err(|error| Error::Settings(error.to_string()))?;
        let journal = self.folder.map(|folder| Journal::open(&folder, greeting.hello.clone())).transpose()?;
        let mut books = Books {
            greeting,
            outbox: Outbox::default(),
            excess: 0,
            inbox: Inbox::default(),
            listening: self.interests.map(|interests| Listening { asked: interests.0, ..Listening::default() }),
            queries: Queries::default(),
            announced: Vec::new(),
        };
        if let Some(content) = journal.as_ref().map(|journal| &journal.content) {
            (books.outbox, books.inbox) = (Outbox::starting_at(content.first), Inbox::after(content.taken));
            content.events.iter().for_each(|event| drop(books.outbox.push(event.clone())));
            (books.greeting.hello.run, books.excess) = (content.hello.run, content.events.len().saturating_sub(outbox));
        }
        let owns_socket = self.socket.is_none();
        let shared = Shared {
            socket: self.socket.unwrap_or_default(),
            tuning: Tuning { patience, keep_alive: self.keep_alive },
            gateways: self.gateways,
            journal: journal.map(Mutex::new),
            status: watch::Sender::default(),
            room: Semaphore::new(outbox.saturating_sub(books.outbox.len())),
            sendable: Notify::new(),
            arrived: Notify::new(),
            launched: Notify::new(),
            woken: Notify::new(),
            receiving: tokio::sync::Mutex::default(),
            books: Mutex::new(books),
        };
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

/// A link that takes longer for one frame is of no use.
const MAX_PATIENCE: Duration = Duration::from_secs(600);

/// Under the 30 s after which many NATs forget a UDP flow. A node that reports more often sends no keep-alives.
const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(20);

const MIN_KEEP_ALIVE: Duration = Duration::from_secs(1);

/// Two of them fit in the hour for which a gateway keeps a silent connection.
const MAX_KEEP_ALIVE: Duration = Duration::from_secs(29 * 60);
