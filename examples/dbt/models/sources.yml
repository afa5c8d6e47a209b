version: 2
sources:
  - name: hookfold
    tables:
      - name: payments
      - name: checkpoint
