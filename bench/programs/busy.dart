// Computes for a second under Dart's own profiler, and prints the rate that it delivered in Hz.
import 'dart:convert';
import 'dart:developer';
import 'dart:io';
import 'dart:isolate';

Future<void> main() async {
  final Uri service = (await Service.getInfo()).serverWebSocketUri!;
  final WebSocket socket = await WebSocket.connect(service.toString());
  final int start = Timeline.now;
  while (Timeline.now - start < Duration.microsecondsPerSecond) {}
  socket.add(jsonEncode(<String, Object>{
    'jsonrpc': '2.0',
    'id': 1,
    'method': 'getCpuSamples',
    'params': <String, Object?>{
      'isolateId': Service.getIsolateId(Isolate.current),
      'timeOriginMicros': start,
      'timeExtentMicros': Duration.microsecondsPerSecond,
    },
  }));
  final Map<String, dynamic> reply = jsonDecode(await socket.first as String);
  print(reply['result']['sampleCount']);
  exit(0);
}
