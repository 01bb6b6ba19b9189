//! Finds the server as Temporal's own tools do.
//! See <https://docs.temporal.io/develop/environment-configuration>.

use std::time::Duration;

use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{Client, ClientOptions, Connection};
use zuno_batch::Error;

use crate::log::with_causes;

const MAX_CONNECT_TIME: Duration = Duration::from_secs(20);

pub(crate) async fn connect() -> Result<Client, Error> {
    let (options, client) = ClientOptions::load_from_config(
        LoadClientConfigProfileOptions::default(),
    )
    .map_err(|error| {
        Error::new(format!("cannot read Temporal's settings: {}", with_causes(&error)))
            .help("check the `TEMPORAL_*` variables, and `temporal.toml`")
    })?;
    let address = options.target.authority().rsplit('@').next().unwrap_or_default().to_owned();
    let cannot = |cause: String| {
        Error::new(format!("cannot reach Temporal at {address}: {cause}"))
            .help("set `TEMPORAL_ADDRESS`, or start a server with `temporal server start-dev`")
    };
    let connection = tokio::time::timeout(MAX_CONNECT_TIME, Connection::connect(options)).await;
    let connection =
        connection.map_err(|_| cannot(format!("no answer in {MAX_CONNECT_TIME:?}")))?;
    let connection = connection.map_err(|error| cannot(innermost(&error)))?;
    Client::new(connection, client).map_err(|error| cannot(error.to_string()))
}

fn innermost(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), innermost)
}
