"""What the test server is set up with."""

ACCESS_KEY = "AKIDHEADRACETESTS"
SECRET_KEY = "only/for+the-test-server"
REGION = "us-east-1"
BUCKET = "headrace"
