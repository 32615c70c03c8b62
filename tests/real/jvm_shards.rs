//! Maven and Gradle on exported shards: each class runs once, and a shard that misses one of its classes fails.

use itertools::Itertools;

use crate::shards::{both_ways, export};
use crate::support::Folder;
use crate::{attempt, shell, testimate};

/// Debian has no Failsafe. It shares its code for selecting tests with Surefire, so a second execution of Surefire
/// stands in for it, with Failsafe's phase, includes and properties.
const POM: &str = r#"<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
  <build><plugins><plugin>
    <artifactId>maven-surefire-plugin</artifactId>
    <configuration><excludes><exclude>none</exclude></excludes></configuration>
    <executions><execution>
      <id>failsafe</id><phase>integration-test</phase><goals><goal>test</goal></goals>
      <configuration>
        <includes><include>**/*IT.java</include></includes>
        <test>${it.test}</test>
        <excludesFile>${failsafe.excludesFile}</excludesFile>
        <failIfNoSpecifiedTests>${it.failIfNoSpecifiedTests}</failIfNoSpecifiedTests>
        <reportsDirectory>target/failsafe-reports</reportsDirectory>
      </configuration>
    </execution></executions>
  </plugin></plugins></build>
</project>"#;

const BUILD_GRADLE: &str = "apply plugin: 'java'
sourceSets.test.compileClasspath += files('/usr/share/java/junit4.jar')
sourceSets.test.runtimeClasspath += files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')
";

/// Debian's Gradle is too old for the Java that comes with the other checkers.
const GRADLEW: &str = r#"#!/bin/sh
JAVA_HOME=/usr/lib/jvm/default-java exec gradle --offline --no-daemon --gradle-user-home .gradle-home "$@"
"#;

/// A class whose test logs that it ran, with a nested class that does the same.
fn add_class(folder: &Folder, name: &str) {
    let test = "@org.junit.Test public void works() throws Exception { \
        try (java.io.Writer log = new java.io.FileWriter(\"ran.log\", true)) { log.write(getClass().getName() + \"\\n\"); } }";
    let nested = if name.ends_with("IT") { "NestedIT" } else { "NestedTest" };
    let source = format!("package shop; public class {name} {{ {test} public static class {nested} {{ {test} }} }}");
    testimate::write_whole(&folder.path(&format!("src/test/java/shop/{name}.java")), &source).unwrap();
}

/// A project that both tools build from Debian's packages, without a network.
fn project(classes: &[&str]) -> Folder {
    let folder = Folder::with(&[
        ("pom.xml", POM),
        (".mvn/maven.config", "--offline\n--batch-mode\n--quiet\n-Dmaven.repo.local=/usr/share/maven-repo"),
        ("build.gradle", BUILD_GRADLE),
        ("gradlew", GRADLEW),
    ]);
    shell(&folder, "chmod +x gradlew");
    classes.iter().for_each(|name| add_class(&folder, name));
    folder
}

fn replace_class(folder: &Folder, old: &str, new: &str) {
    std::fs::remove_file(folder.path(&format!("src/test/java/shop/{old}.java"))).unwrap();
    add_class(folder, new);
}

/// Runs both plugins, and signs the stand-in's reports as Failsafe does.
fn verify(folder: &Folder) {
    shell(folder, "mvn verify");
    shell(
        folder,
        "sed -i 's/surefire-plugin.xsd.surefire/failsafe-plugin\\/xsd\\/failsafe/' target/failsafe-reports/*.xml",
    );
}

fn reports(folder: &Folder, pattern: &str) -> String {
    shell(folder, &format!("ls {pattern}")).lines().join(" ")
}

#[track_caller]
fn assert_each_runs_once(folder: &Folder, whole: &str, shards: usize, tests: usize) {
    let [whole, sharded] = both_ways(folder, whole, shards);
    assert_eq!((whole.len(), &sharded), (tests, &whole));
}

#[test]
fn surefire_runs_each_class_once() {
    let folder = project(&["CartTest", "CartTotalTest", "PayTest", "GoneTest"]);
    shell(&folder, "mvn test");
    let shards = export(&folder, &reports(&folder, "target/surefire-reports/*.xml"), "file");
    replace_class(&folder, "GoneTest", "NewTest");
    assert_each_runs_once(&folder, "mvn test", shards, 8);
}

#[test]
fn failsafe_runs_each_class_once_with_or_without_surefires_reports() {
    for pattern in ["target/failsafe-reports/*.xml", "target/*-reports/*.xml"] {
        let folder = project(&["CartIT", "LoginIT", "PayIT", "GoneIT", "CartTest", "PayTest"]);
        verify(&folder);
        let shards = export(&folder, &reports(&folder, pattern), "file");
        replace_class(&folder, "GoneIT", "NewIT");
        assert_each_runs_once(&folder, "mvn verify", shards, 12);
    }
}

#[test]
fn failsafes_classes_under_the_runner_surefire_fail_their_shard() {
    let folder = project(&["CartIT", "PayIT"]);
    let problem =
        "[tests]\nrunner = \"surefire\"\nseconds = { \"shop.CartIT#works\" = 200, \"shop.PayIT#works\" = 100 }";
    std::fs::write(folder.path("p.toml"), problem).unwrap();
    testimate(&folder, "export p.toml --to shards --provider github --deadline 250");
    let last = attempt(&folder, "sh .testimate/run-shard.sh 2");
    assert!(last.status == 1 && last.stderr.contains("  shop.PayIT\n"), "{}{}", last.stdout, last.stderr);
}

#[test]
fn gradle_runs_each_class_once() {
    let folder = project(&["CartTest", "CartTotalTest", "PayTest", "GoneTest"]);
    shell(&folder, "./gradlew test");
    let shards = export(&folder, &reports(&folder, "build/test-results/test/*.xml"), "file");
    replace_class(&folder, "GoneTest", "NewTest");
    assert_each_runs_once(&folder, "./gradlew test", shards, 8);
    // Gradle would find this shard up to date, and run nothing.
    shell(&folder, &format!("rm ran.log; sh .testimate/run-shard.sh {shards}; test -s ran.log"));
}
