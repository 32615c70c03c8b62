//! One connection to the target. No other address is ever dialled, and no redirect or proxy is followed.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{HOST, HeaderValue};
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::message::{LARGEST_BODY, Message};
use crate::base::input::InputError;

type Sender = SendRequest<Full<Bytes>>;

pub(super) struct Target {
    /// Such as `http://localhost:8080`.
    pub(super) origin: String,
    pub(super) authority: String,
    /// What goes before each path.
    pub(super) prefix: String,
    host: String,
    port: u16,
    host_header: HeaderValue,
    tls: Option<TlsConnector>,
}

fn explained(error: &(dyn std::error::Error + 'static)) -> String {
    itertools::join(std::iter::successors(Some(error), |error| error.source()), ": ")
}

#[expect(deprecated, reason = "the provider with post-quantum key exchange takes minutes more to build")]
fn connector() -> Result<TlsConnector, InputError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let builder = ClientConfig::builder_with_provider(Arc::new(tokio_rustls::rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| InputError::new(error.to_string()))?;
    Ok(TlsConnector::from(Arc::new(builder.with_root_certificates(roots).with_no_client_auth())))
}

impl Target {
    pub(super) fn new(url: &str) -> Result<Target, InputError> {
        let unusable = || InputError::new("write the target as in http://localhost:8080, without a login or a query");
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none())
            .ok_or_else(unusable)?;
        let is_sound = |authority: &&hyper::http::uri::Authority| {
            authority.port().is_some() || authority.as_str() == authority.host()
        };
        let authority = uri
            .authority()
            .filter(is_sound)
            .filter(|authority| !authority.as_str().contains('@'))
            .ok_or_else(unusable)?;
        let tls = (uri.scheme_str() == Some("https")).then(connector).transpose()?;
        Ok(Target {
            origin: format!("{}://{authority}", uri.scheme_str().unwrap_or_default()),
            authority: authority.to_string(),
            prefix: uri.path().trim_end_matches('/').to_owned(),
            host: authority.host().trim_matches(['[', ']']).to_owned(),
            port: authority.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 }),
            host_header: authority.as_str().parse().map_err(|_| unusable())?,
            tls,
        })
    }

    async fn connect(&self) -> Result<Sender, Box<dyn std::error::Error + Send + Sync>> {
        async fn speak(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> hyper::Result<Sender> {
            let (sender, connection) = handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            Ok(sender)
        }
        let stream = TcpStream::connect((&*self.host, self.port)).await?;
        stream.set_nodelay(true)?;
        Ok(match &self.tls {
            Some(tls) => speak(tls.connect(ServerName::try_from(self.host.clone())?, stream).await?).await?,
            None => speak(stream).await?,
        })
    }
}

/// It is opened when it is first needed, and again when the target has closed it.
#[derive(Default)]
pub(super) struct Connection(Option<Sender>);

impl Connection {
    pub(super) async fn send(
        &mut self,
        target: &Target,
        mut request: Request<Full<Bytes>>,
    ) -> Result<(u16, Message), String> {
        request.headers_mut().entry(HOST).or_insert_with(|| target.host_header.clone());
        let (sender, response) = loop {
            let mut kept = self.0.take();
            if let Some(sender) = &mut kept
                && sender.ready().await.is_err()
            {
                continue;
            }
            let is_reused = kept.is_some();
            let mut sender = match kept {
                Some(sender) => sender,
                None => target.connect().await.map_err(|error| format!("cannot connect: {}", explained(&*error)))?,
            };
            // A server may close an idle connection just as a request leaves. Only a harmless one is sent again.
            let again = (is_reused && request.method().is_safe()).then(|| request.clone());
            match sender.try_send_request(request).await {
                Ok(response) => break (sender, response),
                Err(mut error) => {
                    request =
                        error.take_message().or(again).filter(|_| is_reused).ok_or_else(|| explained(error.error()))?
                }
            }
        };
        let (head, mut incoming) = response.into_parts();
        let mut body = Some(Vec::new());
        while let Some(frame) = incoming.frame().await {
            let data = frame.map_err(|error| explained(&error))?.into_data().unwrap_or_default();
            body.take_if(|body| body.len() + data.len() > LARGEST_BODY);
            body.iter_mut().for_each(|body| body.extend_from_slice(&data));
        }
        self.0 = Some(sender);
        let headers = head
            .headers
            .iter()
            .map(|(name, value)| (name.as_str().to_owned(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
        Ok((head.status.as_u16(), Message { headers: headers.collect(), body }))
    }
}
