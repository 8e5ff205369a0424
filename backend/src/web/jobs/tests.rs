//! A real server on a socket, with one more route, whose work lasts until the test ends it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use rayon::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::analysis::accepted::Register;
use crate::analysis::fix::{FixRequest, Proposal};
use crate::analysis::{Analysis, Settings};
use crate::app::work::{Stage, Work};
use crate::app::{self, App, Limits, Naming, NewSnapshot};
use crate::import::{self, Input};
use crate::interrupt::{self, Cancellation, Interrupt};
use crate::web::state::Loaded;
use crate::web::{Options, Site, router};

const SLOW: &str = "/snapshots/1/slow";
const FIX: &str = "/snapshots/1/fix";
const BROWSER: &str = "text/html,*/*";
const PROGRAM: &str = "*/*";
const NEVER: Duration = Duration::from_secs(3600);
const SMALL: &[u8] = b"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";

#[derive(Default)]
struct SlowWork {
    starts: AtomicUsize,
    may_end: AtomicBool,
    /// The work holds a copy.
    memory: Arc<()>,
}

impl SlowWork {
    async fn answer(self: Arc<Self>, loaded: Loaded) -> Result<&'static str, WebError> {
        let stage = Stage::current();
        let work = move |_: &_, _: &_| {
            let _memory = self.memory.clone();
            stage.set("half way");
            self.starts.fetch_add(1, Ordering::SeqCst);
            (0..4).into_par_iter().for_each(|_| {
                while !self.may_end.load(Ordering::SeqCst) {
                    interrupt::check();
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
            Ok("the result")
        };
        loaded.queued(Work::Plan, work).await
    }
}

struct TestServer {
    app: App,
    address: SocketAddr,
    slow: Arc<SlowWork>,
    _folder: tempfile::TempDir,
}

impl TestServer {
    /// It has two snapshots, and room for one request to wait.
    async fn start(grace: Duration) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let app = App::open(&folder.path().join("test.db"), true, |_| {}).await.unwrap();
        let app = app.with_limits(Limits { max_queue: 1, grace, ..Limits::DEFAULT });
        for _ in 0..2 {
            let inputs = vec![Input::Bytes("small.yaml", SMALL)];
            let new = NewSnapshot::new(inputs, Naming::new(None, None).unwrap(), Settings::default());
            app.import(new, Arc::default()).await.unwrap();
        }
        let options = || Options {
            settings: Settings::default(),
            max_upload_mib: 1,
            site: Site { loopback: true, public: Vec::new() },
            tokens: None,
            log: |_| {},
        };
        let server = Server::new(app.clone(), options());
        let slow = Arc::new(SlowWork::default());
        let work = slow.clone();
        let jobs = Jobs { patience: Duration::from_millis(20), ..Jobs::new(server.clone()) };
        let routes = Router::new()
            .route("/snapshots/{id}/slow", get(move |loaded| work.answer(loaded)))
            .route_layer(from_fn_with_state(jobs, share))
            .with_state(server)
            .fallback_service(router(app.clone(), options()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { app, address, slow, _folder: folder }
    }

    async fn ask(&self, path: &str, accept: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        let request =
            format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nAccept: {accept}\r\nConnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }

    async fn get(&self, path: &str, accept: &str) -> String {
        answer(self.ask(path, accept).await).await
    }

    async fn has_started(&self, times: usize) {
        soon(async {
            while self.slow.starts.load(Ordering::SeqCst) < times {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        })
        .await;
    }

    async fn holds_plans(&self, count: usize) {
        soon(self.app.queue.wait_until_holding(Work::Plan(1), count)).await;
    }

    fn end_slow_work(&self) {
        self.slow.may_end.store(true, Ordering::SeqCst);
    }
}

/// Fails a test that would otherwise hang.
async fn soon<T>(event: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), event).await.unwrap()
}

async fn answer(mut stream: TcpStream) -> String {
    let mut text = String::new();
    soon(stream.read_to_string(&mut text)).await.unwrap();
    text
}

#[tokio::test]
async fn an_abandoned_request_frees_its_work() {
    let server = TestServer::start(Duration::from_millis(1)).await;
    let running = server.ask(SLOW, PROGRAM).await;
    server.has_started(1).await;
    let waiting = server.ask(FIX, PROGRAM).await;
    server.holds_plans(2).await;

    drop(waiting);
    server.holds_plans(1).await;
    assert_eq!(Arc::strong_count(&server.slow.memory), 2);
    drop(running);
    server.holds_plans(0).await;
    assert_eq!(Arc::strong_count(&server.slow.memory), 1);

    server.end_slow_work();
    assert!(server.get(SLOW, PROGRAM).await.ends_with("the result"));
    assert_eq!(server.slow.starts.load(Ordering::SeqCst), 2, "what was cancelled is not an answer");
    assert!(server.get(FIX, PROGRAM).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn deleting_a_snapshot_ends_its_work() {
    let server = TestServer::start(NEVER).await;
    let running = server.ask(SLOW, PROGRAM).await;
    server.has_started(1).await;
    server.app.delete(vec![1]).await.unwrap();
    assert!(answer(running).await.starts_with("HTTP/1.1 404"));
    server.holds_plans(0).await;
}

#[tokio::test]
async fn a_full_queue_is_refused_and_holds_up_no_other_page() {
    let server = TestServer::start(NEVER).await;
    let running = server.ask(SLOW, PROGRAM).await;
    server.has_started(1).await;
    let waiting = server.ask(FIX, PROGRAM).await;
    server.holds_plans(2).await;

    for (path, media_type) in
        [("/api/v1/snapshots/1/fix?possible=true", "application/json"), ("/snapshots/1/fix?possible=true", "text/html")]
    {
        let refusal = server.get(path, PROGRAM).await;
        assert!(refusal.starts_with("HTTP/1.1 503") && refusal.contains("retry-after: 10"), "{refusal}");
        assert!(refusal.contains(media_type) && refusal.contains("its queue of plans is full"), "{refusal}");
        assert_eq!(refusal.contains("refresh: 10"), media_type == "text/html", "{refusal}");
    }
    for path in ["/snapshots/1/findings", "/snapshots/2/exposure", "/snapshots/2/fix"] {
        assert!(server.get(path, PROGRAM).await.starts_with("HTTP/1.1 200"), "{path}");
    }
    // These need the plan that waits already, so they need no place of their own.
    let report = server.ask("/api/v1/snapshots/1/findings?format=html", PROGRAM).await;
    let first_fixes = server.ask("/snapshots/1/fix/first", PROGRAM).await;
    server.end_slow_work();
    for stream in [running, waiting, report, first_fixes] {
        assert!(answer(stream).await.starts_with("HTTP/1.1 200"));
    }
}

#[tokio::test]
async fn a_browser_sees_the_progress_and_comes_back_to_the_same_job() {
    let server = TestServer::start(NEVER).await;
    server.get(SLOW, BROWSER).await;
    server.has_started(1).await;
    let page = server.get(SLOW, BROWSER).await;
    assert!(page.starts_with("HTTP/1.1 202") && page.contains("refresh: 1") && page.contains("Half way"), "{page}");

    let program = server.ask(SLOW, PROGRAM).await;
    server.end_slow_work();
    assert!(answer(program).await.ends_with("the result"));
    assert!(server.get(SLOW, BROWSER).await.ends_with("the result"));
    assert_eq!(server.slow.starts.load(Ordering::SeqCst), 1);

    let configuration = crate::analysis::config::read(&b"admins: [user:ann]"[..]).unwrap();
    server.app.configure(1, &configuration).await.unwrap();
    assert!(server.get(SLOW, PROGRAM).await.ends_with("the result"));
    assert_eq!(server.slow.starts.load(Ordering::SeqCst), 2, "an answer from before a change is not given after it");
}

/// Runs the work on a new thread, with that thread's cancellation.
fn cancellable<T: Send>(work: impl FnOnce(&Cancellation) -> T + Send) -> Result<T, Interrupt> {
    let run = || {
        let cancellation = Cancellation::default();
        cancellation.attach();
        interrupt::catch(|| work(&cancellation))
    };
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}

fn is_stopped<T: Send>(work: impl FnOnce() -> T + Send) -> bool {
    let outcome = cancellable(|cancellation| {
        cancellation.cancel();
        work()
    });
    outcome.err() == Some(Interrupt::Cancelled)
}

#[test]
fn the_engine_stops_when_it_is_cancelled_and_keeps_no_half_result() {
    let read = || import::read(vec![app::demo()], &Default::default());
    let analyse = || Analysis::new(read().unwrap(), Settings::default());
    let cluster = read().unwrap();
    assert!(!matches!(cancellable(|cancellation| (cancellation.cancel(), read())), Ok(((), Ok(_)))));
    assert!(is_stopped(|| Analysis::new(cluster, Settings::default())));

    let analysis = analyse();
    assert!(is_stopped(|| analysis.findings().len()));
    let register = Register::new(Vec::new(), Day::today());
    let plan = |analysis: &Analysis, on_progress: &dyn Fn()| {
        Proposal::new(analysis, &FixRequest::default(), &register, &|_| on_progress()).unwrap().plan.changes.len()
    };
    assert_eq!(cancellable(|cancellation| plan(&analysis, &|| cancellation.cancel())), Err(Interrupt::Cancelled));

    let results =
        |analysis: &Analysis| [analysis.exposure().rows.len(), analysis.findings().len(), plan(analysis, &|| {})];
    let expected = results(&analyse());
    assert!(expected.iter().all(|&count| count > 0));
    assert_eq!(results(&analysis), expected);
}
