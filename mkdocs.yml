site_name: ctxwidget
site_description: A context meter for LLM agents that lives in the notebook
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - concepts.md
  - Measure:
      - extension.md
      - own-loop.md
      - estimate.md
      - local-models.md
      - spending.md
      - conversations.md
      - logs.md
  - Look and compare:
      - widget.md
      - analysis.md
      - replay.md
      - runs.md
      - saved-format.md
  - Test and teach:
      - ci.md
      - offline-server.md
      - teaching.md
  - Reference:
      - api.md
      - cli.md
      - sdks.md
      - formats.md
      - limits.md
      - performance.md
  - Development:
      - architecture.md
      - add-a-provider.md
      - ui-contract.md
