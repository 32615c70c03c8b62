{% for line in about %}
// << line >>
{% endfor %}

functions = << ("#!/bin/sh -e\nrun=$BUILD_NUMBER\n" ~ functions) | groovy >>
// For each job that has ended, whether it passed.
passed = [:]

def runJob(Map job) {
    if (job.waits) {
        waitUntil(quiet: true) { job.waits.every { passed.containsKey(it) } }
    }
    def result = false
    try {
        if (job.requires.every { passed[it] }) {
            stage(job.title) {
                catchError(buildResult: 'FAILURE', stageResult: 'FAILURE') {
                    node(job.label) {
                        checkout scm
                        try {
                            timeout(time: job.minutes, unit: 'MINUTES') { sh(functions + job.script) }
                            result = true
                        } finally {
                            archiveArtifacts(artifacts: "timings/${env.BUILD_NUMBER}-*.csv", allowEmptyArchive: true)
                        }
                    }
                }
            }
        }
    } finally {
        passed[job.id] = result
    }
}
{% for stage in stages %}

parallel(
  {% for job in stage %}
    '<< job.id >>': {
        runJob(id: '<< job.id >>', title: << job.title | groovy >>, label: '<< job.label >>', minutes: << job.timeout_minutes >>, waits: [<< job.waits | map("groovy") | join(", ") >>], requires: [<< job.requires | map("groovy") | join(", ") >>],
            script: << job.script | groovy >>)
    },
  {% endfor %}
)
{% endfor %}
