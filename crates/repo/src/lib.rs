//! Loads and validates a configuration repository. Internal to Throng: not a stable API.

mod bundle;
mod case;
mod connector;
mod draft;
mod error;
mod files;
mod function;
mod listing;
mod name;
mod network;
mod parameter;
mod part;
mod repository;
mod rules;
mod settings;
mod storage;
mod table;

pub use bundle::{Bundle, MAX_BUNDLE_BYTES};
pub use case::{Case, MAX_EXPECTED_BYTES, Trial};
pub use connector::{
    Endpoint, Format, Host, Inlet, Mapping, Outlet, Sasl, Secret, Selector, Sink, Source, Template, Tls,
};
pub use draft::{Draft, Editable};
pub use error::Error;
pub use files::{replace as replace_file, write_new};
pub use listing::{Listed, ListedParameter, ListedTable};
pub use name::member_name;
pub use repository::Repository;
pub use rules::{Choice, Rules};
pub use settings::{
    Auth, BalancerSettings, Bus, Console, Downlink, Interface, Link, Monitoring, Moving, Settings, StorageSettings,
    Trackers,
};
pub use storage::{Login, Storage};
pub use table::{Column, Infer, Table};
