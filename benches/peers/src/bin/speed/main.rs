//! Times holdoff and its peers on the same jobs, in one run, and prints the ratios.
//!
//! An argument keeps only the jobs whose name contains it. The argument `loopback` times whole
//! requests on real sockets instead.

mod budget;
mod delays;
mod eight_retries;
mod first_try;
mod http_layer;
mod loopback;
mod middleware;
mod race;
mod setup;
mod tower_layer;

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    if filter == "loopback" {
        return loopback::print();
    }
    let mut race = race::Race::new(filter);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let _context = runtime.enter();
    first_try::enter(&mut race);
    eight_retries::enter(&mut race);
    delays::enter(&mut race);
    budget::enter(&mut race);
    tower_layer::enter(&mut race);
    http_layer::enter(&mut race);
    middleware::enter(&mut race);
    race.print();
}
