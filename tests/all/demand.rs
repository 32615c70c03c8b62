//! When runs start.

use itertools::Itertools;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;

use crate::bad_input::assert_refused;
use crate::support::{CATALOG_HEAD, Folder, seeded};

/// A VM billed by the hour at 1, and a job of ten minutes.
fn folder(demand: &str, starts: &str) -> Folder {
    let catalog = format!(
        "{CATALOG_HEAD}offers = [{{ name = \"vm\", kind = \"vm\", cpu = 1, billing = [{{ name = \"b\", period = 3600, price.instance = 1 }}] }}]"
    );
    let problem = format!(
        "catalogs = \"c.toml\"\ncurrent.offer = \"vm\"\njobs = [{{ name = \"a\", execution = 600, cpu = 1 }}]\n[demand]\n{demand}"
    );
    Folder::with(&[("p.toml", &problem), ("c.toml", &catalog), ("s.csv", starts)])
}

/// Runs and billed hours.
fn totals(demand: &str, starts: &str) -> (f64, f64) {
    let json = folder(demand, starts).run("cost p.toml --format json").json();
    let figure = |value: &serde_json::Value| (value.as_f64().unwrap() * 1e3).round() / 1e3;
    (figure(&json["runs"]), figure(&json["current"]["cost"]["overall"]))
}

#[test]
fn rates() {
    for (demand, runs) in [
        ("runs = \"7/hour\"", 61_320.0),
        ("runs = \"2.5 per Day\"", 912.5),
        ("runs = \"7/week\"", 365.0),
        ("runs = \"100/month\"\nhorizon = \"6mo\"", 600.0),
        ("runs = \"2/hour\"\nhours = \"9-17\"\nhorizon = \"2w\"", 160.0),
        ("runs = \"3/day\"\ndays = \"Sat, Sun\"\nhorizon = \"1w\"", 6.0),
        ("runs = \"1/hour\"\nhours = \"22:00-02:00\"\ndays = \"sun-mon\"\nhorizon = \"1w\"", 8.0),
    ] {
        assert_eq!(totals(demand, "").0, runs, "{demand}");
    }
    // Nights and weekends cost nothing, and each paid hour serves two runs.
    assert_eq!(totals("runs = \"2/hour\"\nhours = \"9-17\"\nhorizon = \"2w\"", "").1, 80.0);
}

#[test]
fn cron_reads_as_in_vixie_cron_from_the_first_of_january() {
    assert_eq!(totals("cron = \"0 2 * 1 *\"\nhorizon = \"1mo\"", "").0, 31.0);
    // Mondays that fall on the 1st, 11th, 21st or 31st: 11 January and 1 February.
    assert_eq!(totals("cron = \"0 2 */10 1-2 1\"", "").0, 2.0);
}

#[test]
fn a_fixed_time_runs_once_when_the_clocks_change() {
    assert_eq!(totals("cron = \"30 2 * * *\"\ntimezone = \"Europe/Madrid\"", "").0, 365.0);
    assert_eq!(totals("cron = [\"0 9 * * 1-5\", \"0 0 29 2 *\"]\nfrom = 2028-01-01\nhorizon = \"366d\"", "").0, 261.0);
}

proptest! {
    #![proptest_config(seeded(12))]

    /// Lines with a wildcard follow real time, so walking through the year in real time finds every start.
    #[test]
    fn cron_follows_the_clocks(
        zone in prop::sample::select(vec!["Europe/Madrid", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"]),
        hours in prop::collection::btree_set(0..5i8, 1..4), weekdays in prop::collection::btree_set(0..7i8, 3..7),
    ) {
        let line = format!("*/15 {} * * {}", hours.iter().join(","), weekdays.iter().join(","));
        let clocks = TimeZone::get(zone).unwrap();
        let origin = clocks.to_timestamp(jiff::civil::date(2027, 1, 1).at(0, 0, 0, 0)).unwrap();
        let is_start = |at: &Timestamp| hours.contains(&clocks.to_datetime(*at).hour()) && weekdays.contains(&clocks.to_datetime(*at).weekday().to_sunday_zero_offset());
        let starts = (0..365 * 96).map(|quarter| origin + SignedDuration::from_mins(15 * quarter)).filter(is_start).collect_vec();
        let mut paid_until = Timestamp::MIN;
        let paid_hours = starts.iter().filter(|&&start| start >= paid_until && { paid_until = start + SignedDuration::from_hours(1); true }).count();
        prop_assert_eq!(totals(&format!("cron = \"{line}\"\ntimezone = \"{zone}\""), ""), (starts.len() as f64, paid_hours as f64));
    }
}

const PAST: &str = "starts = \"s.csv\"\nhorizon = \"10w\"";

#[test]
fn past_starts_read_the_same_however_they_are_saved() {
    // Monday to Friday, so the file stands for a week. The first two share a paid hour.
    for starts in [
        "2027-01-11T09:00:00Z\n2027-01-11T09:30:00Z\n2027-01-15T16:00:00Z",
        "id,createdAt,updatedAt\n1,2027-01-15T17:00:00+01:00,2027-01-16T00:00:00Z\n2,2027-01-11 09:00:00,x\n3,2027-01-11T09:30,y",
        "\u{feff}Runs, exported 2027-02-01 10:00\r\n\r\nRun;Start Time\r\n1;11.01.2027 09:00\r\n;\r\n2;11.01.2027 09:30\r\n3;15.01.2027 16:00\r\n",
        "Date\tTime\n1/11/2027\t9:00 AM\n1/11/2027\t9:30 AM\n1/15/2027\t4:00 PM",
        "Created,2027-02-01 10:00\n#,Date,Start,Time\n#1,2027-01-11,09:00,0:10\n#2,2027-01-11,09:30,0:10\n#3,,,\n#4,2027-01-15,16:00,0:10",
        "build,timestamp\n1,1799658000000\n2,1799659800000\n3,1800028800000",
    ] {
        assert_eq!(totals(PAST, starts), (30.0, 20.0), "{starts}");
    }
}

#[test]
fn what_is_unclear_is_refused() {
    for (demand, starts, expected) in [
        (PAST, "start\n01/02/2027 09:00\n02/02/2027 09:00", ["s.csv:2:", "the month or the year first"]),
        (PAST, "start\n2027-01-11 09:00\nyesterday", ["s.csv:3:", "`yesterday` is not a date"]),
        (PAST, "a,b\n2027-01-11 09:00,2027-01-11 09:10", ["s.csv:2:", "`column`"]),
        (PAST, "start\n2027-01-11\n2027-01-12", ["s.csv:", "2027-01-04T09:30:00Z"]),
        (PAST, "start\n2027-01-11 09:00\n\"oops\n2027-01-12 09:00\n", ["s.csv:3:", "never closed"]),
        (PAST, "id,when\n1799658000,2027-01-11", ["s.csv:", "no start times"]),
        (PAST, "2027-13-11 09:00\n2027-01-11 09:00", ["s.csv:1:", "is not a date"]),
        ("cron = \"0 25 * * *\"", "", ["p.toml:5:", "not a cron line"]),
        ("cron = \"0 0 31 2 *\"", "", ["p.toml:5:", "no run starts"]),
        ("cron = \"@daily\"\ntimezone = \"Madrid\"", "", ["p.toml:6:", "IANA"]),
        ("runs = \"1/day\"\ncron = \"@daily\"", "", ["p.toml:6:", "only one of"]),
        ("cron = \"@daily\"\nhours = \"9-17\"", "", ["p.toml:6:", "goes with `runs`"]),
    ] {
        assert_refused(&folder(demand, starts), "cost p.toml", &expected);
    }
}
