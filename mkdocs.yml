site_name: Shoal
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site
extra_css: [tables.css, gallery.css]
markdown_extensions: [attr_list]
hooks: [docs/gallery_hook.py]
exclude_docs: |
  /*.py
  __pycache__/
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
            extensions: [docs/api_extension.py]
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            filters: # learned attributes are listed in their class's docstring, and the rest is not for users
              - "!^_|_$"
              - |-
                !(?x)^(
                saved|check_state|learn_names|score_labels|stored|plain|settings|learn_with_errors|update|
                train|entrants|successor|cost|pooled|for_folds|task_for|task_options|check_streams|
                is_pretrained|chooses_on_a_sample|literal_weights|checked_fraction|checked_inputs|configs|
                adjusted|coding_for|continued_networks|output_units|favour|is_trained|chooses_its_shape|
                target_bounds|is_monotone|directions|signed|choose|quantiles|describe_answers|inputs_of|
                known_names|racing_effort|can_relearn|relearn|is_promising|acted|rewarded|first_screen|
                forecast_ends|usual_distance|placeable|unit_columns|answer_columns|answers|interval|
                rows_with_target|check_cells|named|named_after|open|input_names|estimator
                )$
            heading_level: 3
            inherited_members: true
            merge_init_into_class: false
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - app.md
  - choosing.md
  - Gallery: [gallery.md, Whole jobs: jobs, A short course: course] # folders of examples/
  - Using it: [tables.md, validation.md, knowledge.md, experiments.md, reading.md, command.md, explain.md, deciding.md, questionnaire.md, large-data.md, export.md]
  - The networks: [mlp.md, trainers.md, threshold-units.md, local.md, kan.md, dynamic.md, forecasting.md, self-organizing.md, energy.md, superposition.md]
  - Moving over: [from-matlab.md, from-r.md, from-python.md]
  - Reference: [glossary.md, api.md, limits.md, model-file.md, performance.md, architecture.md]
