use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::phone::wait;

/// An HTTP server that keeps its requests.
pub struct Web {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    serving: JoinHandle<()>,
}

#[derive(Clone)]
pub struct Request {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Web {
    pub fn start(port: u16, answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let (requests, answer) = (Arc::<Mutex<Vec<_>>>::default(), Arc::new(answer));
        let kept = requests.clone();
        let routes = Router::new().fallback(move |uri, headers, body| async move {
            let request = Request { uri, headers, body };
            kept.lock().unwrap().push(request.clone());
            answer(&request)
        });
        wait(async {
            let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let serving = tokio::spawn(async move {
                let mut connections = tokio::task::JoinSet::new();
                while let Ok((stream, _)) = listener.accept().await {
                    let routes = routes.clone();
                    let service = hyper::service::service_fn(move |request| {
                        tower_service::Service::call(&mut routes.clone(), request)
                    });
                    let stream = hyper_util::rt::TokioIo::new(stream);
                    connections.spawn(hyper::server::conn::http1::Builder::new().serve_connection(stream, service));
                }
            });
            Web { url, requests, serving }
        })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.serving.abort();
    }
}
