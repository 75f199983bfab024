//! The flow of a sharded CI run, with a checkout for each machine.

use crate::project::{Project, names};

const SOURCE: &str = "int fee(void) { return 0 * 1; }
int tax(void) { return 0 * 2; }
int main(int argc, char **argv) { return argv[1][0] == 'f' ? fee() : tax(); }";

fn checkout(cache: Option<&Project>) -> Project {
    let project = Project::native("cc", SOURCE, "f1 f2 f3 t1 t2 t3");
    project.append("callgrove.toml", "[[rule]]\ntests = 't1'\nafter = 't3'\n");
    if let Some(cache) = cache {
        project.write(".callgrove/store.sqlite", std::fs::read(cache.path(".callgrove/store.sqlite")).unwrap());
    }
    project
}

fn run_shards(machines: &[Project]) -> Vec<Vec<String>> {
    let run = |(machine, number): (&Project, usize)| {
        names(&machine.results(&["run", "--shard", &format!("{number}/{}", machines.len())])["tests"])
    };
    machines.iter().zip(1..).map(run).collect()
}

#[track_caller]
fn merge(into: &Project, status: i32, machines: &[&Project]) -> String {
    let stores: Vec<_> = machines.iter().map(|it| it.path(".callgrove").display().to_string()).collect();
    let arguments = Vec::from_iter(["merge"].into_iter().chain(stores.iter().map(String::as_str)));
    String::from_utf8(into.exits(status, &arguments).stderr).unwrap()
}

fn all_of(parts: &[Vec<String>]) -> String {
    let mut all = parts.concat();
    all.sort();
    all.join(" ")
}

#[test]
fn shards_with_no_store_merge_into_one_that_serves_the_next_run() {
    let machines = [(); 3].map(|()| checkout(None));
    let parts = run_shards(&machines);
    assert_eq!(all_of(&parts), "f1 f2 f3 t1 t2 t3");
    assert!(parts.iter().all(|part| part.len() == 2) && parts.contains(&vec!["t3".into(), "t1".into()]), "{parts:?}");
    let (merged, single) = (checkout(None), checkout(None));
    merge(&merged, 0, &machines.each_ref());
    single.ran();
    assert_eq!(merged.text(&["tree", "--format", "folded"]), single.text(&["tree", "--format", "folded"]));
    let lines = |project: &Project| project.json(&["matrix", "--requirement", "line"])["requirements"].clone();
    assert_eq!(lines(&merged), lines(&single));
    let said = merged.exits(0, &["gaps", "--all"]).stderr;
    assert!(!String::from_utf8_lossy(&said).contains("yet to run"), "each checkout's binary is of the latest code");
    assert_eq!(merged.selected("edge"), "");

    let machines = [(); 2].map(|()| checkout(Some(&merged)));
    machines.iter().for_each(|machine| machine.edit("main.c", "0 * 1", "1"));
    assert_eq!(all_of(&run_shards(&machines)), "f1 f2 f3");
    merge(&machines[1], 0, &machines.each_ref());
    let due = machines[1].json(&["select"]);
    assert!(due["selected"].as_array().unwrap().iter().all(|test| test["reason"] == "it failed last time"), "{due}");
    assert_eq!(machines[1].selected("edge"), "f1 f2 f3");
}

#[test]
fn merge_refuses_shards_that_may_have_left_a_test_out() {
    let base = checkout(None);
    base.ran();
    let machines = [checkout(Some(&base)), checkout(Some(&base)), checkout(None)];
    machines[1].edit("main.c", "0 * 2", "2");
    run_shards(&machines);
    let [first, edited, cold] = machines.each_ref();
    assert!(merge(&base, 2, &[first]).contains("shard 2/3 is missing"));
    assert!(merge(&base, 2, &[first, first]).contains("and so is"));
    assert!(merge(&base, 2, &[first, edited]).contains("selected other tests"));
    assert!(merge(&base, 2, &[first, cold]).contains("started from another store"));
    first.ran();
    assert!(merge(&base, 2, &[first]).contains("not a shard's store"));
    assert_eq!(base.selected("edge"), "");
    assert!(base.refusal(&["run", "--shard", "0/2"]).contains("from 1 to N"));
}
