site_name: Shoal
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site
extra_css: [tables.css]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            filters: ["!^_", "!^(saved|check_state|fit_recoded|learn_names|use_held_out|score_labels)$"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - choosing.md
  - Using it: [tables.md, reading.md, command.md, explain.md, questionnaire.md, large-data.md, export.md]
  - The networks: [mlp.md, trainers.md, threshold-units.md, local.md, kan.md, dynamic.md, self-organizing.md, energy.md, superposition.md]
  - Moving over: [from-matlab.md, from-r.md, from-python.md]
  - Reference: [api.md, limits.md, model-file.md, performance.md, architecture.md]
