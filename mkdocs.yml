site_name: evojax_nn
use_directory_urls: false  # So that the built site also opens from a folder.
theme:
  name: readthedocs
  highlightjs: false  # It would come from another host. Pygments colours the code instead.
extra_css: [style.css]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            members_order: source
            line_length: 100
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Fit a table: [fit.md, trust.md, command-line.md, scikit-learn.md]
  - Worked examples: [sensor.md, surrogate.md, line-heating.md, simulator.md]
  - Use a model: [models.md, decisions.md, export.md, pictures.md]
  - Train it yourself: [getting-started.md, methods.md, matlab.md, papers.md, growth.md, functions.md]
  - Run at scale: [sweeps.md, checkpoints.md, gpu.md]
  - Reference: [api.md, accuracy.md, performance.md, architecture.md]
