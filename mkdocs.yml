# The manual as a site, which `make docs` builds with Zensical. It copies README.md, docs/ and the
# files that those link to, so that one relative link works on the site and in the repository.
site_name: Headrace
docs_dir: build-docs/pages
site_dir: build-docs/site
use_directory_urls: false

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs, navigation.sections]

extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            filters: public
            merge_init_into_class: true
            show_root_toc_entry: false
            show_source: false
            show_labels: false
            show_if_no_docstring: true
            separate_signature: true
            line_length: 88
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}

nav:
  - Start:
      - Overview: README.md
      - docs/install.md
      - docs/tutorial.md
      - docs/migrating.md
      - docs/performance.md
  - Guides:
      - docs/guides/tables.md
      - docs/guides/vision.md
      - docs/guides/language-models.md
      - docs/guides/own-dataset.md
      - docs/guides/lightning-and-hugging-face.md
      - docs/guides/clusters.md
  - Reference:
      - Loading:
          - docs/loading.md
          - docs/shuffling.md
          - docs/batching.md
          - docs/composing.md
          - docs/mixing.md
          - docs/mapping.md
          - docs/cache.md
      - Sources:
          - docs/tables.md
          - docs/text.md
          - docs/lake-tables.md
          - docs/files.md
          - docs/shards.md
          - docs/torch-datasets.md
          - docs/stores.md
          - docs/s3.md
      - Images and text:
          - docs/images.md
          - docs/image-steps.md
          - docs/image-targets.md
          - docs/image-formats.md
          - docs/preview.md
          - docs/tokenizing.md
          - docs/tokens.md
      - Running:
          - docs/training.md
          - docs/recovery.md
          - docs/checking.md
          - docs/checkpoints.md
          - docs/monitoring.md
          - docs/tuning.md
          - docs/predicting.md
          - docs/gpus.md
          - docs/sharded-models.md
          - docs/cluster.md
          - docs/huggingface.md
      - More:
          - docs/command-line.md
          - docs/workloads.md
          - docs/limits.md
          - docs/formats.md
          - docs/glossary.md
  - API:
      - docs/api.md
      - docs/api-image.md
      - docs/api-huggingface.md
      - docs/cpp.md
  - Developing:
      - docs/architecture.md
      - docs/extending.md
      - docs/testing.md
      - docs/gpu-check.md
