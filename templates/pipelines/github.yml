{% for line in about %}
# << line >>
{% endfor %}
name: << name | github_title >>

on:
{% if schedule %}
  schedule:
  {% for cron in schedule %}
    - cron: << cron | yaml >>
  {% endfor %}
{% else %}
  pull_request:
{% endif %}
  workflow_dispatch:

permissions:
  contents: read

env:
  TESTIMATE_FUNCTIONS: |
    run=$GITHUB_RUN_ID
    << functions | block(4) >>

jobs:
{% for job in jobs %}
  {% if not loop.first %}

  {% endif %}
  << job.id >>:
    name: << job.title | github_title >>
  {% if job.label_variable %}
    runs-on: ${{ vars.<< job.label_variable >> || '<< job.label >>' }}
  {% else %}
    runs-on: << job.label >>
  {% endif %}
  {% if job.needs %}
    needs: [<< job.needs | join(", ") >>]
    if: ${{ !cancelled(){% for id in job.requires %} && needs.<< id >>.result == 'success'{% endfor %} }}
  {% endif %}
    timeout-minutes: << job.timeout_minutes >>
    steps:
      - uses: actions/checkout@v5
      - run: |
          eval "$TESTIMATE_FUNCTIONS"
          # shellcheck disable=SC2016,SC1003,SC1112
          {
          << job.script | block(10) >>
          }
  {% if job.is_windows %}
        shell: bash
  {% endif %}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: timings-<< job.id >>-${{ github.run_attempt }}
          path: timings/
{% endfor %}
