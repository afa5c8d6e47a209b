//! What an event asks of the servers is what `docs/performance.md` says.

use std::fs;

use hookfold_tests::{Corpus, cost, repository};

#[tokio::test]
async fn no_count_has_grown_by_over_a_tenth() {
    let page = fs::read_to_string(repository("docs/performance.md")).unwrap();
    for (name, count) in cost::of_servers(&Corpus::generated()).await {
        let row = page.lines().find_map(|line| line.strip_prefix(&format!("| {name} | "))).expect(name);
        let documented: u64 = row.split(' ').next().unwrap().replace(',', "").parse().unwrap();
        assert!(
            (1..=documented + documented / 10).contains(&count),
            "{name}: {count}, and it was {documented}. If that is meant, put the figures of `scripts/bench cost` on the page"
        );
    }
}
