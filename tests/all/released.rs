//! What the released version wrote and documented still works.

use testimate::{Choice, Export, Format, Options, Problem, Saved, Sharing, Target};

use crate::support::{Folder, in_repository, shared};

#[test]
#[cfg_attr(not(public_files), ignore = "needs the public files")]
fn every_released_command_still_succeeds() {
    let releases =
        glob::glob(&shared("released/*/commands.txt").to_string_lossy()).unwrap().flatten().collect::<Vec<_>>();
    assert!(!releases.is_empty());
    for commands in releases {
        let folder = Folder::with(&[]);
        for file in std::fs::read_dir(commands.parent().unwrap()).unwrap().flatten() {
            std::fs::copy(file.path(), folder.path(&file.file_name().to_string_lossy())).unwrap();
        }
        for (number, command) in std::fs::read_to_string(commands).unwrap().lines().enumerate() {
            let run = folder.run(&command.replace("OUT", &format!("out-{number}")));
            assert_eq!(run.status, 0, "{command}: {}", run.stderr);
        }
    }
}

#[test]
fn the_library_has_the_names_in_the_manual() -> Result<(), testimate::InputError> {
    let folder = Folder::with(&[("runs.csv", "job,execution\na,60\n")]);
    let problem =
        Problem::from_toml("catalogs = [\"github\"]\njobs = [{ name = \"a\", execution = 60, command = \"true\" }]")?;
    let options = Options::default();
    let result = testimate::recommend(&problem, &options)?;
    testimate::write_whole(&folder.path("plan.json"), result.render(Format::Json, None)).unwrap();
    let saved = Saved { path: folder.path("plan.json"), rank: 1 };
    assert!(testimate::check(&problem, &saved, &[folder.path("runs.csv")], "10%".parse().unwrap())?.passed);

    let best = &result.recommendations[0];
    let wanted = Export { to: Target::Github, rank: 1, from: None, shards_folder: "shards".into() };
    assert_eq!(
        testimate::export(&problem, &options, &wanted)?.pipeline,
        best.export(Target::Github, "shards")?.pipeline
    );
    let choice = Choice { offer: Some(best.instances[0].offer.clone()), ..Choice::default() };
    assert_eq!(testimate::cost(&problem, &choice)?.current.unwrap().cost, best.cost);
    assert!(!testimate::frontier(&problem, &options)?.points.is_empty());
    assert!(testimate::breakeven(&problem, &options)?.breakevens.is_empty());
    assert_eq!(testimate::study(&problem, &options)?.ranking.lower_bound, result.lower_bound);
    assert!(testimate::share(&Sharing::load(in_repository("problems/shared-vm.toml"))?, None, &options)?.optimal);
    Ok(())
}
