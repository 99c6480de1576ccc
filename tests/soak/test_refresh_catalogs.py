from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.unit.roles.awx.runs import play, published


def test_discovered_catalogs_are_refreshed_and_one_failure_stops_no_other(fleet, aws, monkeypatch):
    for name, value in aws.environment().items():
        monkeypatch.setenv(name, value)
    region = {"platform": "aws", "region": aws.REGION, "zones": list(aws.ZONES)}
    fleet.provider_profile(name="east", **region, discover=True)
    fleet.provider_profile(name="by-hand", **region)

    def refresh(providers):
        asked = len(aws.requests)
        answers = {"refresh_catalogs_providers": providers}
        run = play(fleet.folder, "refresh_catalogs", answers, environment=aws.environment())
        results = published(run)["refresh_catalogs_results"]
        assert len(aws.requests) > asked and results["refreshed"]["east"]["instance_types"] > 0
        return run.returncode, list(results["refreshed"]), list(results["failed"])

    assert refresh("") == (0, ["east"], [])
    assert refresh("nowhere, east") == (2, ["east"], ["nowhere"])
