import pytest


@pytest.mark.parametrize("path", ["/", "/docs", "/static/app.js", "/static/swagger-ui.css"])
def test_pages_are_open_and_may_load_nothing_from_elsewhere(cluster, path):
    with cluster.http_as(None) as stranger:
        answer = stranger.get(path)
        assert answer.status_code == stranger.head(path).status_code == 200
        again = stranger.get(path, headers={"if-none-match": answer.headers["etag"]})
    assert again.status_code == 304
    policy = answer.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and "http" not in policy


@pytest.mark.parametrize(
    "name",
    ["", "views", "missing.js", "..%2Fpages.py", "a%00", pytest.param("n" * 5000, id="long")],
)
def test_nothing_but_static_files_is_served(service, name):
    answer = service.http.get(f"/static/{name}")
    assert (answer.status_code, answer.json()["error"]["code"]) == (404, "route_not_found")
