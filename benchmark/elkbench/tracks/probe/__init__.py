"""The probe track."""
