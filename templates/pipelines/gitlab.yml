{% for line in about %}
# << line >>
{% endfor %}
stages: [<< stages | join(", ") >>]

default:
  before_script:
    - |
      run=$CI_PIPELINE_ID
      << functions | block(6) >>
  artifacts:
    when: always
    paths: [timings/]
{% for job in jobs %}

<< job.id >>:
  stage: << job.stage >>
  tags: [<< job.label | yaml >>]
  {% if job.needs %}
  needs:
    {% for need in job.needs %}
    - { job: << need.id >>, artifacts: << "true" if need.is_required else "false" >> }
    {% endfor %}
  {% else %}
  dependencies: []
  {% endif %}
  {% if job.waits_only_for_room %}
  when: always
  {% endif %}
  timeout: << job.timeout_minutes >> minutes
  script:
    - |
      << job.script | block(6) >>
{% endfor %}
