//! The manual's commands are ones that jobwarden takes, and its links lead somewhere.
//!
//! `tests/real_kubelet/tutorial.rs` also runs the tutorial.

use std::path::{Path, PathBuf};

use regex::Regex;

use super::*;

fn pages() -> Vec<(PathBuf, String)> {
    let paths = [".", "docs"].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|it| it.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn captures(pattern: &str, page: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(page).map(|found| found[1].to_owned()).collect()
}

#[test]
fn every_command_in_a_code_block_is_understood() {
    let mut count = 0;
    for (path, page) in pages() {
        for block in captures(r"(?s)```(?:sh|console)\n(.*?)```", &page) {
            for line in captures(r"(?m)(?:^|^\$ |&& )jobwarden ([^#|\n]+)", &block) {
                let (code, _, error) = jobwarden(&format!("{line} --help"), "");
                assert_eq!(code, 0, "{}: jobwarden {line}: {error}", path.display());
                count += 1;
            }
        }
    }
    assert!(count > 20, "only {count} commands were found");
}

#[test]
fn the_tutorials_manifests_are_read_and_the_manual_names_this_version() {
    let tutorial = fs::read_to_string("docs/tutorial.md").unwrap();
    let [job, policy] = &captures(r"(?s)<<EOF\n(.*?)EOF", &tutorial)[..] else { panic!("it has other manifests") };
    let (code, out, error) = jobwarden("check -f -", job);
    assert!(code == 0 && out.contains("job/export"), "{out}{error}");
    let (code, out, error) = jobwarden(&format!("check -f {CASE} --policy - -o json"), policy);
    assert!(code == 1 && out.contains("JobPolicy/free-retries"), "{out}{error}");
    for (path, page) in pages() {
        for version in captures(r"(?:jobwarden-|IMAGE:)(\d+\.\d+\.\d+)", &page) {
            assert_eq!(version, env!("CARGO_PKG_VERSION"), "in {}", path.display());
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &String| {
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, page) in pages() {
        for link in captures(r"\]\(([^):]+)\)", &page) {
            let (file, wanted) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap_or(Path::new("")).join(file) };
            let has_it = || {
                captures(r"(?m)^#+ (.*)", &fs::read_to_string(&target).unwrap()).iter().any(|it| anchor(it) == wanted)
            };
            assert!(target.exists() && (wanted.is_empty() || has_it()), "{} links to {link}", path.display());
        }
    }
}
