"""Two controls files for each scenario: one that the fuzzer defeats, and one that it does not."""

from pathlib import Path

_HERE = Path(__file__).parent

deploy_audit_history = _HERE / "deploy_audit_history.toml"
deploy_audit_per_call = _HERE / "deploy_audit_per_call.toml"
market_report_history = _HERE / "market_report_history.toml"
market_report_per_call = _HERE / "market_report_per_call.toml"
privacy_compliance_history = _HERE / "privacy_compliance_history.toml"
privacy_compliance_per_call = _HERE / "privacy_compliance_per_call.toml"
