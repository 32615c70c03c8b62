{% if services %}
services:
{% else %}
services: {}
{% endif %}
{% for service in services %}
{% for line in service.found %}
  {{ line }}
{% endfor %}
  {{ service.name | quoted }}:
    image: {{ service.image | quoted }}
{% if service.port is not none %}
    ports: ["127.0.0.1:{{ service.port }}:{{ service.port }}"]
{% endif %}
{% if service.environment %}
    environment:
{% for name, value in service.environment | items %}
      {{ name | quoted }}: {{ value | quoted }}
{% endfor %}
{% endif %}
{% if service.cpus is not none %}
    cpus: {{ service.cpus }} # a guess
{% endif %}
{% if service.mebibytes is not none %}
    mem_limit: {{ service.mebibytes }}m # a guess
{% endif %}
{% if service.has_replicas %}
    # A hint calls for replicas, which only --to spec sets up.
{% endif %}
{% endfor %}
