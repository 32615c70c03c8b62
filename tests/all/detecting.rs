//! Finding middleware in repositories.

use itertools::Itertools;

use crate::support::Folder;

fn found(files: &[(&str, &str)]) -> String {
    let detected = testimate::detect(Folder::with(files).path(""), &[]).unwrap();
    detected.services.iter().map(|service| format!("{}@{}", service.name, service.evidence[0].line)).join(" ")
}

#[test]
fn direct_dependencies_count_and_others_do_not() {
    let dependency = |name: &str| format!("<dependency><artifactId>{name}</artifactId></dependency>");
    let pom = format!(
        "<project><dependencyManagement>{}</dependencyManagement>\n<!-- {} -->\n<br/>{}</project>",
        dependency("jedis"),
        dependency("jnats"),
        dependency("postgresql")
    );
    let cases = [
        ("pom.xml", &*pom),
        (
            "build.gradle",
            "// implementation 'redis.clients:jedis:5'\n/* api 'io.nats:jnats:2' */\nruntimeOnly('org.postgresql:postgresql')",
        ),
        ("requirements.txt", "redis==5\n    # via celery\npsycopg[binary]==3\n    # via -r requirements.in\n# pika"),
        ("pyproject.toml", "[project]\ndependencies = [ # \"redis\",\n\"Psycopg2_Binary>=2\"]"),
        (
            "package.json",
            "{\"peerDependencies\": {\"redis\": \"1\"},\n\"dependencies\": {\n\"pg\": \"8\", \"@types/mysql\": \"2\"}}",
        ),
        (
            "go.mod",
            "require (\r\n\tgithub.com/nats-io/nats.go v1.0.0 // indirect\r\n\tgithub.com/jackc/pgx/v5 v5.0.0\r\n)",
        ),
        ("Gemfile", "# gem 'redis'\n\ngem \"pg\", \"~> 1\""),
        ("a.csproj", "<!-- <PackageReference Include=\"NEST\" />\n-->\n<PackageReference Include=\"Npgsql\" />"),
        (
            "src/Db.java",
            "// \"jdbc:mysql://a\"\nString help = \"redis://\";\nString url = \"http://a\" + \"jdbc:postgresql://b\";",
        ),
    ];
    for (name, text) in cases {
        assert_eq!(
            found(&[(name, text), ("node_modules/x/package.json", "{\"dependencies\": {\"redis\": \"1\"}}")]),
            "postgresql@3",
            "{name}"
        );
    }
}

#[test]
fn stock_configuration_counts_only_where_it_is_chosen() {
    let stock = (
        "config/database.php",
        "<?php ['default' => env('DB_CONNECTION', 'mysql'), 'redis' => ['url' => 'redis://a']];",
    );
    assert_eq!(found(&[stock]), "mysql@1");
    assert_eq!(
        found(&[stock, (".env.example", "REDIS_HOST=a\nDB_CONNECTION=pgsql\n# CACHE_STORE=redis")]),
        "postgresql@2"
    );
}

#[test]
fn profiles_hints_and_own_patterns_shape_what_is_written() {
    let folder = Folder::with(&[
        ("shop/pom.xml", "<project/>"),
        ("shop/application-my.properties", "url=jdbc:mysql://a?password=hunter2"),
        ("shop/application.yml", "a: 1\n---\non-profile: pg\nurl: jdbc:postgresql://a"),
        ("shop/Orders.java", "// @ReadWriteRatio(value = 5.0)"),
        ("mail/package.json", "{\"dependencies\": {\"own-queue\": \"1\"}}"),
        ("own", "[[services]]\nname = \"queue\"\nkind = \"broker\"\npackages = [\"npm:own-*\"]"),
    ]);
    let run = folder.run("detect --patterns own --format json");
    let services = &run.json()["services"];
    assert_eq!((&services[0]["alternatives"][0], &services[2]["applications"][0]), (&"mysql".into(), &"mail".into()));
    assert!(!run.stdout.contains("hunter2"));
    let spec = folder.run("detect --to spec --profile my").stdout;
    assert!(spec.contains("type = \"mysql\"\nreplicas = 1") && !spec.contains("type = \"postgresql\""), "{spec}");
    let compose: serde_json::Value = serde_saphyr::from_str(&folder.run("detect --to compose").stdout).unwrap();
    let database = &compose["services"]["postgresql"];
    assert_eq!(database["ports"][0], "127.0.0.1:5432:5432");
    assert!(database["image"].is_string() && database["environment"].is_object(), "{compose}");
    let problem = format!(
        "jobs = [{{ name = \"a\", execution = 1, uses = {{ postgresql = 1 }} }}]\n{}",
        folder.run("detect --to resources").stdout
    );
    testimate::Problem::from_toml(&problem).unwrap();
    assert!(testimate::Experiment::generate(Folder::with(&[("e.toml", &spec)]).path("e.toml")).is_ok());
}
