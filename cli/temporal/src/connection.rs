//! Finds the server as Temporal's own tools do.
//! See <https://docs.temporal.io/develop/environment-configuration>.

use std::time::Duration;

use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_client::{Client, ClientOptions, Connection, NamespacedClient};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use zuno_batch::Error;
use zuno_schema::BatchId;

use crate::log::{root_cause, with_causes};

const MAX_CONNECT_TIME: Duration = Duration::from_secs(20);

/// Connects to Temporal. Also returns `ADDRESS/NAMESPACE`, for messages.
pub(crate) async fn connect() -> Result<(Client, String), Error> {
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
    let connection = connection.map_err(|error| cannot(root_cause(&error)))?;
    let client = Client::new(connection, client).map_err(|error| cannot(error.to_string()))?;

    let namespace = client.namespace();
    let request = DescribeNamespaceRequest { namespace: namespace.clone(), ..Default::default() };
    // A key may be allowed to work in a namespace and not to describe it.
    if let Err(status) =
        client.connection().workflow_service().describe_namespace(request.into_request()).await
        && status.code() == Code::NotFound
    {
        return Err(Error::new(format!("Temporal at {address} has no namespace `{namespace}`"))
            .help("check `TEMPORAL_NAMESPACE`"));
    }
    Ok((client, format!("{address}/{namespace}")))
}

pub(crate) fn unknown_batch(batch: &BatchId) -> Error {
    Error::new(format!("Temporal has no batch `{batch}`"))
        .help("check the id, and `TEMPORAL_NAMESPACE`")
}
