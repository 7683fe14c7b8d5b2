# MediaMTX taking streamd's push and serving it on. Run: MTX_MOQ=false mediamtx config/mediamtx.yml
# From 1.19, MediaMTX also serves MoQ on every interface unless told not to. Older versions refuse that key in this file.
# streamd's side is config/push.toml. Viewers open http://<host>:8889/live (WebRTC) or http://<host>:8888/live (HLS).

rtmpAddress: 127.0.0.1:1935
rtsp: false
srt: false

# Everything is on loopback until you say otherwise. To go public, drop 127.0.0.1 from the three addresses
# below, and put the address that viewers reach in webrtcAdditionalHosts.
hlsAddress: 127.0.0.1:8888
webrtcAddress: 127.0.0.1:8889
webrtcLocalUDPAddress: 127.0.0.1:8189
webrtcIPsFromInterfaces: false
webrtcAdditionalHosts: [127.0.0.1]
hlsAlwaysRemux: true
# Otherwise it joins two of streamd's GOPs, and the change in its target duration stops Apple's players.
hlsSegmentDuration: 500ms

# Anybody may watch; only this machine may publish.
authInternalUsers:
  - user: any
    permissions: [{ action: read }]
  - user: any
    ips: [127.0.0.1, "::1"]
    permissions: [{ action: publish }]

paths:
  live:
