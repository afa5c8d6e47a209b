//! How long an event takes to decode.

use std::{fs, hint::black_box, path::Path, time::Instant};

use hookfold_providers::{Meaning, Options};
use hookfold_tests::{Corpus, providers, scenario::provider_named};

use crate::measure::percentile;

const ROUNDS: u32 = 2000;

pub fn run(folder: Option<&Path>) {
    let (corpus, options) = (Corpus::generated(), Options::default());
    let own = providers::all()
        .map(|it| (it.provider, it.lifecycles.iter().flat_map(|it| &it.events).map(ToString::to_string).collect()));
    for (name, own) in [("stripe", (0..200).map(|n| corpus.event(n)).collect::<Vec<_>>())].into_iter().chain(own) {
        let (provider, bodies) = (provider_named(name), folder.map_or(own, |it| files_in(&it.join(name))));
        let mut pieces: Vec<_> =
            bodies.iter().flat_map(|it| provider.pieces(&Default::default(), it.as_bytes(), &options)).collect();
        pieces.retain(|it| matches!(provider.read(it.body, &it.context, &options).meaning, Meaning::Facts(_)));
        let time = |piece: &hookfold_providers::Piece| {
            let started = Instant::now();
            (0..ROUNDS).for_each(|_| drop(black_box(provider.read(black_box(piece.body), &piece.context, &options))));
            started.elapsed() / ROUNDS
        };
        let times: Vec<_> = pieces.iter().map(time).collect();
        let (median, slowest) = (percentile(times.clone(), 50), times.iter().max().unwrap());
        let bytes = pieces.iter().map(|it| it.body.len()).sum::<usize>() / pieces.len();
        println!("{name}: {} events of {bytes} bytes; median {median:.1?}, slowest {slowest:.1?}", pieces.len());
    }
}

fn files_in(folder: &Path) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}
