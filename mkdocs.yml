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
  - Tasks:
      - extension.md
      - own-loop.md
      - widget.md
      - analysis.md
      - conversations.md
      - logs.md
      - runs.md
      - ci.md
      - saved-format.md
      - teaching.md
      - offline-server.md
  - Reference:
      - api.md
      - cli.md
      - sdks.md
      - formats.md
      - ui-contract.md
      - limits.md
      - performance.md
  - Development:
      - architecture.md
      - add-a-provider.md
